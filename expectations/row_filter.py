"""An expectation's row condition, on values that are all text."""

import ast
import re
from collections.abc import Iterator
from typing import Any

import polars as pl
from great_expectations.expectations import Expectation, ExpectColumnValuesToBeNull
from mdm.expectations.typed import as_flags, as_numbers, by_own_values
from mdm.expectations.validation import failing_rows

_TOKEN = re.compile(r"""('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")|`([^`]+)`|[&|]""")


class RowFilter:
    """A column is read as whatever it is compared with. Two columns are compared as numbers where both hold one."""

    def __init__(self, expectation: Expectation) -> None:
        self._condition = getattr(expectation, "row_condition", None)
        self._uses = list(_uses(self._condition)) if self._condition else []
        self.columns = list(dict.fromkeys(name for name, _ in self._uses))

    def keeps(self, texts: pl.DataFrame) -> pl.Series:
        if not self._condition:
            return pl.repeat(True, texts.height, eager=True)
        readers = {"number": as_numbers, "flag": as_flags}
        typed = {name: readers[kind](texts[name]) for name, kind in self._uses if kind in readers}
        paired = {name for name, kind in self._uses if kind == "column"} - typed.keys()
        rows = texts.select(self.columns).with_columns(**typed)
        return by_own_values(rows, [as_numbers(texts[name]) for name in paired], self._asked, self._asked)

    def _asked(self, rows: pl.DataFrame) -> pl.Series:
        frame = rows.to_pandas().astype({row.name: "boolean" for row in rows if row.dtype == pl.Boolean})
        never_met = ExpectColumnValuesToBeNull(column="_mdm_row", row_condition=self._condition)
        return failing_rows(never_met, frame.assign(_mdm_row=0))


def _uses(condition: Any) -> Iterator[tuple[str, str]]:
    """Each column of a condition, and what it meets: a `number`, a `flag`, another `column`, or `text`."""
    if members := getattr(condition, "conditions", None):
        yield from (use for member in members for use in _uses(member))
    elif query := getattr(condition, "pass_through_filter", None):
        yield from _uses_of_query(query.strip())
    elif other := getattr(condition, "other_column", None):
        yield from ((condition.column.name, "column"), (other.name, "column"))
    else:
        given = getattr(condition, "parameter", None)
        yield condition.column.name, _kind(set(map(type, given if isinstance(given, list | set | tuple) else [given])))


def _kind(met: set[type]) -> str:
    return "text" if str in met else "flag" if bool in met else "number" if met & {int, float} else "text"


def _uses_of_query(query: str) -> Iterator[tuple[str, str]]:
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
        if any(isinstance(node, ast.Attribute) and node.attr == "str" for node in nodes):
            constants.add(str)
        kind = "flag" if isinstance(test, ast.Name) else "column" if names[1:] and not constants else _kind(constants)
        yield from ((quoted.get(name, name), kind) for name in names)


def _tests(node: ast.expr) -> Iterator[ast.expr]:
    match node:
        case ast.BoolOp(values=members):
            yield from (test for member in members for test in _tests(member))
        case ast.UnaryOp(op=ast.Not() | ast.Invert(), operand=member):
            yield from _tests(member)
        case _:
            yield node
