"""What a statement reads, by DuckDB's own parser. Anything but one query over named tables is refused."""

import json
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from duckdb import DuckDBPyConnection

from mdm.interfaces.queries.errors import QueryError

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
        for node in self.of("TABLE_FUNCTION"):
            if node["function"].get("function_name", "").lower() not in _TABLE_FUNCTIONS:
                raise QueryError(
                    "A query reads only the index and the sources of mdm.yaml: add a file or a database under "
                    f"`query_sources`. The table functions that it may call are {', '.join(_TABLE_FUNCTIONS)}."
                )
        self.tables = Counter(map(table_of, self.of("BASE_TABLE")))
        self.defined_tables = {
            entry["key"].lower() for node in self._nodes for entry in node.get("cte_map", {}).get("map", ())
        }
        """Those of its WITH clauses."""
        self.parameters = {node["identifier"].lower() for node in self.of("VALUE_PARAMETER")}
        self.lists_tables = any(node.get("show_type") == "SHOW_SPECIAL" for node in self._nodes)
        self._aliases = {alias_of(node): table_of(node) for node in self.of("BASE_TABLE")}

    def may_read(self, column: str) -> bool:
        return self._columns is None or column.lower() in self._columns

    def worked_on(self) -> Iterator[tuple[str | None, str]]:
        """The columns that are more than listed or tested for null, each with its table if that is named."""
        plain = {id(selected) for node in self._nodes for selected in node.get("select_list", ())}
        plain |= {id(child) for kind in _NULL_TESTS for node in self.of(kind) for child in node["children"]}
        references = self.of("COLUMN_REF")
        used = [names_of(node) for node in references if id(node) not in plain]
        used += [[name.lower()] for node in self.of("JOIN") for name in node.get("using_columns", ())]
        renamed = [node for node in references if node.get("alias")]
        for *table, column in used:  # Which grows, since a column may be worked on under another name.
            used += [names_of(rename) for rename in renamed if alias_of(rename) == column]
            renamed = [rename for rename in renamed if alias_of(rename) != column]
            yield self._aliases.get(table[-1]) if table else None, column

    @cached_property
    def _columns(self) -> set[str] | None:
        """None where it may read columns without naming them."""
        references = [names_of(node) for node in self.of("COLUMN_REF")]
        if (
            any(self.of(kind) for kind in ("STAR", "POSITIONAL_REFERENCE", "PIVOT"))
            or any(node.get("ref_type") == "NATURAL" or "column_name_alias" in node for node in self._nodes)
            or any(names[-1] in self._aliases for names in references)
        ):
            return None
        shared = (name.lower() for node in self.of("JOIN") for name in node.get("using_columns", ()))
        # In `name.upper()`, the column stands where a function's schema would.
        chained = (name.lower() for node in self.of("FUNCTION") for name in node["qualified_name"]["path"][:-1])
        return {*shared, *chained, *(name for names in references for name in names)}

    def of(self, kind: str) -> list[Node]:
        return [node for node in self._nodes if node.get("type") == kind]


def _within(tree: Node) -> Iterator[Node]:
    pending: list[Any] = [tree]
    while pending:
        if isinstance(node := pending.pop(), dict):
            yield node
            pending += node.values()
        elif isinstance(node, list):
            pending += node


def table_of(node: Node) -> str:
    return ".".join(node["qualified_name"]["path"]).lower()


def alias_of(node: Node) -> str:
    return str(node.get("alias") or node.get("table_name", "?")).lower()


def names_of(reference: Node) -> list[str]:
    return [name.lower() for name in reference["column_names"]]
