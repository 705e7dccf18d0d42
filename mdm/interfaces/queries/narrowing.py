"""The rows of a table that cannot reach a statement's result, and so need not be read."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import polars as pl

from mdm.interfaces.queries.statement import Node, Statement, alias_of, names_of, table_of

_MOST_VALUES = 50


class ColumnName(NamedTuple):
    table: str
    """Empty where the statement does not say."""
    name: str


Bound = tuple[str | ColumnName, ColumnName]
"""A text or a column, and a column whose rows count only where they equal it."""


class Narrowing:
    def __init__(self, statement: Statement, values: Mapping[str, object]) -> None:
        self._statement, self._values = statement, values
        self._bounds = [bound for select in statement.of("SELECT_NODE") for bound in self._of_select(select)]

    def pinned(self) -> dict[str, str]:
        """The tables of which only the rows with one EUID count, each with that EUID."""
        bounds = [(condition, column) for condition, column in self._bounds if column.name == "euid"]
        euids = {column: condition for condition, column in bounds if isinstance(condition, str)}
        for _ in bounds:
            euids = {
                column: euids[condition]
                for condition, column in bounds
                if isinstance(condition, ColumnName) and condition in euids
            } | euids
        return {column.table: euid for column, euid in euids.items()}

    def values_in(self, table: str, read: Mapping[str, pl.DataFrame]) -> dict[str, list[str]]:
        """By column, the few texts of which a row must have one. `read` are the tables that are known already."""
        found = {}
        for condition, column in (bound for bound in self._bounds if bound[1].table == table):
            if isinstance(condition, str):
                found[column.name] = [condition]
                continue
            for other in read.get(condition.table, ()):
                is_text = other.name.lower() == condition.name and other.dtype == pl.String and not other.has_nulls()
                if is_text and len(texts := other.unique()) <= _MOST_VALUES:
                    found.setdefault(column.name, texts.to_list())
        return found

    def _of_select(self, select: Node) -> Iterator[Bound]:
        statement, parts = self._statement, list(_joined(select["from_table"]))
        if "sample" in select or not all(map(_is_plain, parts)):
            return
        leaves = {alias_of(part): table_of(part) for part in parts if part["type"] == "BASE_TABLE"}
        tables = {
            a: leaf
            for a, leaf in leaves.items()
            if statement.tables[leaf] == 1 and leaf not in statement.defined_tables
        }
        joins = [part for part in parts if part["type"] == "JOIN"]
        # Two rows are equal even where both are null, as an outer join may make them.
        rows = all(join["join_type"] == "INNER" for join in joins)
        equal = list(self._equal(select.get("where_clause"), rows))
        for join in joins:
            # An outer join keeps its left rows whatever they equal, so it narrows only its right side.
            right = {alias_of(table) for table in _joined(join["right"])}
            equal += [
                (this_column, column)
                for this_column, column in self._equal(join.get("condition"), rows)
                if column.table and (isinstance(this_column, str) or this_column.table)
                if join["join_type"] == "INNER"
                or (column.table in right and (isinstance(this_column, str) or this_column.table not in right))
            ]
        shared = any("euid" in map(str.lower, join.get("using_columns", ())) for join in joins)

        def meant(column: ColumnName) -> list[ColumnName]:
            """An unnamed table is the only one, or both sides of a join that shares the EUID."""
            is_sure = not joins or (column.name == "euid" and (len(joins) == 1 if shared else len(leaves) == 1))
            either = is_sure and (not column.table or (shared and column.name == "euid"))
            return [
                ColumnName(table, column.name) for alias, table in tables.items() if either or alias == column.table
            ]

        for known, column in equal:
            origins: list[str | ColumnName] = [known] if isinstance(known, str) else [*meant(known)]
            yield from ((origin, other) for origin in origins for other in meant(column))

    def _equal(self, condition: Node | None, rows: bool) -> Iterator[Bound]:
        if condition and condition["type"] == "CONJUNCTION_AND":
            for child in condition["children"]:
                yield from self._equal(child, rows)
        elif condition and condition["type"] == "COMPARE_EQUAL":
            sides = condition["left"], condition["right"]
            are_rows = rows and all(side.get("function_name") == "row" for side in sides)
            for pair in zip(*map(_members, sides), strict=False) if are_rows else [sides]:
                left, right = map(self._side, pair)
                for this_side, column in ((left, right), (right, left)):
                    if this_side is not None and isinstance(column, ColumnName):
                        yield this_side, column

    def _side(self, node: Node) -> str | ColumnName | None:
        if node["type"] == "COLUMN_REF" and len(names := names_of(node)) <= 2:
            return ColumnName("".join(names[:-1]), names[-1])
        if node["type"] == "VALUE_PARAMETER":
            return value if isinstance(value := self._values.get(node["identifier"].lower()), str) else None
        literal = node.get("literal", {})
        return str(literal.get("text", "")) if literal.get("kind") == "STRING" else None


def _members(node: Node) -> list[Node]:
    """Those of a row, as in `(a, b) = (c, d)`."""
    return [argument["expression"] for argument in node.get("arguments", ())]


def _joined(node: Node) -> Iterator[Node]:
    yield node
    for side in ("left", "right") if node["type"] == "JOIN" else ():
        yield from _joined(node[side])


def _is_plain(part: Node) -> bool:
    """Whether leaving other rows out beforehand can change nothing else."""
    if part["type"] == "JOIN":
        return (
            part["ref_type"] in ("REGULAR", "CROSS") and part["join_type"] in ("INNER", "LEFT") and "alias" not in part
        )
    return (
        part["type"] != "PIVOT"
        and "sample" not in part
        and (part["type"] != "BASE_TABLE" or "column_name_alias" not in part)
    )
