"""What a statement reads, by DuckDB's own parser. Anything but one query over named tables is refused."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

from duckdb import DuckDBPyConnection

from mdm.services.queries.errors import QueryError

Node = dict[str, Any]

LONGEST = 100_000
_TABLE_FUNCTIONS = ("generate_series", "json_each", "json_tree", "range", "unnest")
_READ_ONLY = "A query is one SELECT statement, and cannot change anything. A PIVOT must list its values with IN."
_NULL_TESTS = ("OPERATOR_IS_NULL", "OPERATOR_IS_NOT_NULL")


class Statement:
    """Names are in lower case."""

    def __init__(self, duck: DuckDBPyConnection, sql: str) -> None:
        if len(sql) > LONGEST or "\0" in sql or sql.encode(errors="replace").decode() != sql:
            raise QueryError(f"A query takes at most {LONGEST:,} characters of UTF-8 text, and no NUL.")
        duck.extract_statements(sql)  # Its syntax errors point at the place.
        ((text,),) = duck.execute(
            "SELECT json_serialize_sql(?, skip_null := true, skip_empty := true)", [sql]
        ).fetchall()
        try:
            tree = json.loads(text)
        except RecursionError:
            raise QueryError("The query is nested too deep.") from None
        if len(tree.get("statements", ())) != 1:
            raise QueryError(_READ_ONLY)
        self._nodes = list(_within(tree))
        if any(str(node.get("type")).endswith("_QUERY_NODE") for node in self._nodes):
            raise QueryError(_READ_ONLY)
        for node in self._of("TABLE_FUNCTION"):
            if node["function"].get("function_name", "").lower() not in _TABLE_FUNCTIONS:
                raise QueryError(
                    "A query reads only the index and the sources of mdm.yaml: add a file or a database under "
                    f"`query_sources`. The table functions that it may call are {', '.join(_TABLE_FUNCTIONS)}."
                )
        self.tables = Counter(map(_table, self._of("BASE_TABLE")))
        self.own_tables = {own["key"].lower() for node in self._nodes for own in node.get("cte_map", {}).get("map", ())}
        """Those of its WITH clauses."""
        self.parameters = {node["identifier"].lower() for node in self._of("VALUE_PARAMETER")}
        self.lists_tables = any(node.get("show_type") == "SHOW_SPECIAL" for node in self._nodes)
        self._aliases = {_alias(node): _table(node) for node in self._of("BASE_TABLE")}

    def may_read(self, column: str) -> bool:
        return self._columns is None or column.lower() in self._columns

    def worked_on(self) -> Iterator[tuple[str | None, str]]:
        """The columns that are more than listed or tested for null, each with its table if that is named."""
        plain = {id(own) for node in self._nodes for own in node.get("select_list", ())}
        plain |= {id(own) for kind in _NULL_TESTS for node in self._of(kind) for own in node["children"]}
        for node in self._of("COLUMN_REF"):
            if id(node) not in plain:
                *table, column = _names(node)
                yield self._aliases.get(table[-1]) if table else None, column
        yield from ((None, name.lower()) for node in self._of("JOIN") for name in node.get("using_columns", ()))

    def pinned(self, values: Mapping[str, object]) -> dict[str, str]:
        """The tables of which only the rows with one EUID can reach the result, each with that EUID."""
        pinned: dict[str, str] = {}
        for select in self._of("SELECT_NODE"):
            parts = list(_joined(select["from_table"]))
            if "sample" in select or not all(map(_is_plain, parts)):
                continue
            leaves = {_alias(own): _table(own) for own in parts if own["type"] == "BASE_TABLE"}
            joins = [own for own in parts if own["type"] == "JOIN"]
            shared = [own for own in joins if "euid" in map(str.lower, own.get("using_columns", ()))]
            equal = list(_equal(select.get("where_clause"), values))
            for join in (own for own in joins if own["join_type"] in ("INNER", "LEFT")):
                # An outer join keeps its left rows whatever they equal, so only they can narrow its right side.
                right = {_alias(own) for own in _joined(join["right"])}
                inner = join["join_type"] == "INNER"
                pairs = [pair for pair in _equal(join.get("condition"), values) if pair[0][0] == pair[1][0] == "table"]
                equal += [pair for pair in pairs if inner or (pair[1][1] in right and pair[0][1] not in right)]
            if len(shared) == 1 == len(joins) or not shared:
                equal += [(("table", ""), ("table", alias)) for alias in leaves if shared or len(leaves) == 1]
                equal += [(("table", alias), ("table", "")) for alias in leaves if shared]
            euids = {other[1]: own[1] for own, other in equal if (own[0], other[0]) == ("value", "table")}
            for _ in parts:
                euids = {b[1]: euids[a[1]] for a, b in equal if a[0] == b[0] == "table" and a[1] in euids} | euids
            pinned |= {leaves[alias]: euid for alias, euid in euids.items() if alias in leaves}
        return {name: euid for name, euid in pinned.items() if self.tables[name] == 1 and name not in self.own_tables}

    @cached_property
    def _columns(self) -> set[str] | None:
        """None where it may read columns without naming them."""
        references = [_names(node) for node in self._of("COLUMN_REF")]
        if (
            any(self._of(kind) for kind in ("STAR", "POSITIONAL_REFERENCE", "PIVOT"))
            or any(node.get("ref_type") == "NATURAL" or "column_name_alias" in node for node in self._nodes)
            or any(names[-1] in self._aliases for names in references)
        ):
            return None
        shared = (name.lower() for node in self._of("JOIN") for name in node.get("using_columns", ()))
        # In `name.upper()`, the column stands where a function's schema would.
        chained = (name.lower() for node in self._of("FUNCTION") for name in node["qualified_name"]["path"][:-1])
        return {*shared, *chained, *(name for names in references for name in names)}

    def _of(self, kind: str) -> list[Node]:
        return [node for node in self._nodes if node.get("type") == kind]


def _within(tree: Node) -> Iterator[Node]:
    pending: list[Any] = [tree]
    while pending:
        if isinstance(own := pending.pop(), dict):
            yield own
            pending += own.values()
        elif isinstance(own, list):
            pending += own


def _table(node: Node) -> str:
    return ".".join(node["qualified_name"]["path"]).lower()


def _alias(node: Node) -> str:
    return str(node.get("alias") or node.get("table_name", "?")).lower()


def _names(reference: Node) -> list[str]:
    return [name.lower() for name in reference["column_names"]]


def _joined(node: Node) -> Iterator[Node]:
    yield node
    for side in ("left", "right") if node["type"] == "JOIN" else ():
        yield from _joined(node[side])


def _is_plain(part: Node) -> bool:
    """Whether leaving other entities' rows out beforehand can change nothing else."""
    if part["type"] == "JOIN":
        return (
            part["ref_type"] in ("REGULAR", "CROSS") and part["join_type"] in ("INNER", "LEFT") and "alias" not in part
        )
    return (
        part["type"] != "PIVOT"
        and "sample" not in part
        and (part["type"] != "BASE_TABLE" or "column_name_alias" not in part)
    )


def _equal(condition: Node | None, values: Mapping[str, object]) -> Iterator[tuple[tuple[str, str], tuple[str, str]]]:
    """Both ways round, the pairs that must be equal. Each is a `value`, or the EUID of a `table`, perhaps unnamed."""

    def side(node: Node) -> tuple[str, str] | None:
        if node["type"] == "COLUMN_REF" and _names(node)[-1] == "euid" and len(_names(node)) <= 2:
            return "table", "".join(_names(node)[:-1])
        if node["type"] == "VALUE_PARAMETER" and isinstance(value := values.get(node["identifier"].lower()), str):
            return "value", value
        literal = node.get("literal", {})
        return ("value", literal.get("text", "")) if literal.get("kind") == "STRING" else None

    if condition and condition["type"] == "CONJUNCTION_AND":
        for child in condition["children"]:
            yield from _equal(child, values)
    elif condition and condition["type"] == "COMPARE_EQUAL":
        left, right = side(condition["left"]), side(condition["right"])
        yield from [(left, right), (right, left)] if left and right else []
