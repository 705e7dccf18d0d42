"""The former details that a record's earlier messages show."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import polars as pl

from mdm.cleansing.columns import items_of
from mdm.connectors.hl7.message import NULL
from mdm.model.former import FORMER, MOST_FORMER
from mdm.model.nesting import list_text
from mdm.model.rows import folded

_NAME = ("given_name", "middle_name", "family_name", "generation")
_LISTS = {"addresses": "address", "phones": "phone", "work_phones": "phone", "emails": "email"}
"""Each with the member that tells its rows apart."""


def former_details(messages: pl.DataFrame, key: list[str]) -> pl.DataFrame:
    """`key` and `FORMER`, from messages in order of time.

    Only while the given name and the birth date were as they are now, since other details may be another person's.
    """
    details = pl.col(*_NAME, *_LISTS, "birth_date")
    states = messages.select(*key, details).filter(pl.len().over(key) > 1)
    states = states.with_columns(details.forward_fill().over(key)).with_columns(details.replace(NULL, None))
    states = states.with_columns(details.last().over(key).name.prefix("now "))
    states = states.filter(
        pl.col("given_name").str.to_lowercase() == pl.col("now given_name").str.to_lowercase(),
        pl.col("birth_date").eq_missing(pl.col("now birth_date")),
        pl.any_horizontal(pl.col(name) != pl.col(f"now {name}") for name in ("family_name", *_LISTS)),
    )
    found: dict[tuple[str, ...], dict[str, Any]] = defaultdict(dict)
    for state in states.unique(maintain_order=True).iter_rows(named=True):
        found[tuple(state[name] for name in key)] |= dict(_replaced(state))
    rows = [(*record, list_text([*former.values()][-MOST_FORMER:])) for record, former in found.items()]
    return pl.DataFrame(rows, dict.fromkeys((*key, FORMER), pl.String), orient="row")


def _replaced(state: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each row of the former list, by its plain text. A value that was only removed is not among them."""
    old, new = (folded(state[name] or "") for name in ("family_name", "now family_name"))
    if old and new and old != new:
        yield old, {name: state[name] for name in _NAME}
    for column, member in _LISTS.items():
        if state[column] and state[f"now {column}"]:
            present = {folded(row.get(member) or "") for row in items_of(state[f"now {column}"])}
            for row in items_of(state[column]):
                if (text := folded(row.get(member) or "")) not in present:
                    yield text, row | {"use": None}
