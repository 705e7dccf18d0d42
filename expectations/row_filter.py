"""An expectation's row condition, on values that are all text."""

import ast
import re
from collections.abc import Iterator

import polars as pl
from great_expectations.execution_engine import PandasExecutionEngine
from great_expectations.expectations import Expectation
from great_expectations.expectations.row_conditions import PassThroughCondition
from mdm.expectations.typed import as_flags, as_numbers, by_own_values

_TOKEN = re.compile(r"""('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")|`([^`]+)`|[&|]""")


class RowFilter:
    """A column is read as whatever it is compared with. Two columns are compared as numbers where both hold one."""

    def __init__(self, expectation: Expectation) -> None:
        condition = getattr(expectation, "row_condition", None)
        if isinstance(condition, PassThroughCondition):
            self._query = condition.pass_through_filter.strip()
        else:
            self._query = PandasExecutionEngine().condition_to_filter_clause(condition) if condition else ""
        self._uses = list(_uses(self._query)) if self._query else []
        self.columns = list(dict.fromkeys(name for name, _ in self._uses))

    def keeps(self, texts: pl.DataFrame) -> pl.Series:
        if not self._query:
            return pl.repeat(True, texts.height, eager=True)
        readers = {"number": as_numbers, "flag": as_flags}
        typed = {name: readers[kind](texts[name]) for name, kind in self._uses if kind in readers}
        paired = {name for name, kind in self._uses if kind == "column"} - typed.keys()
        rows = texts.select(self.columns).with_columns(**typed)
        return by_own_values(rows, [as_numbers(texts[name]) for name in paired], self._asked, self._asked)

    def _asked(self, rows: pl.DataFrame) -> pl.Series:
        frame = rows.to_pandas().astype({row.name: "boolean" for row in rows if row.dtype == pl.Boolean})
        return pl.Series(frame.index.isin(frame.query(self._query).index))


def _uses(query: str) -> Iterator[tuple[str, str]]:
    """Each column of a pandas query, and what it meets: a `number`, a `flag`, another `column`, or `text`."""
    quoted: dict[str, str] = {}

    def as_python(found: re.Match[str]) -> str:
        if found[2]:
            quoted[name := f"_mdm_{len(quoted)}"] = found[2]
            return name
        return found[1] or (" and " if found[0] == "&" else " or ")

    for test in _tests(ast.parse(_TOKEN.sub(as_python, query), mode="eval").body):
        nodes = list(ast.walk(test))
        functions = {node.func for node in nodes if isinstance(node, ast.Call)}
        names = [node.id for node in nodes if isinstance(node, ast.Name) and node not in functions]
        constants = {type(node.value) for node in nodes if isinstance(node, ast.Constant)}
        if str in constants or any(isinstance(node, ast.Attribute) and node.attr == "str" for node in nodes):
            kind = "text"
        elif bool in constants or isinstance(test, ast.Name):
            kind = "flag"
        else:
            kind = "number" if constants & {int, float} else "column" if len(names) > 1 else "text"
        yield from ((quoted.get(name, name), kind) for name in names)


def _tests(node: ast.expr) -> Iterator[ast.expr]:
    match node:
        case ast.BoolOp(values=members):
            yield from (test for member in members for test in _tests(member))
        case ast.UnaryOp(op=ast.Not() | ast.Invert(), operand=member):
            yield from _tests(member)
        case _:
            yield node
