"""Which of a database's tables are sources, and which hold their addresses, phones and names."""

from pathlib import Path
from typing import Any

from mdm.connectors.catalog import TableAbout, read_catalog
from mdm.model.errors import ConfigError
from mdm.model.locations import Location, without_secrets
from mdm.model.sources import Join
from mdm.quality.inference.children import holds_details
from mdm.quality.inference.column import columns_of
from mdm.quality.inference.entity import GENERIC, signs
from mdm.quality.inference.others import read_columns
from mdm.quality.inference.proposal import Origin

_LEAST_SIGNS = 2.5


def tables_of(url: str, named: list[str], notes: list[str]) -> dict[str, Origin]:
    """With none named, the tables whose columns describe people, organizations or products."""
    place = Location.model_validate({"database": url, "table": "*"})
    catalog, chosen = read_catalog(place.model_copy(update={"table": None}), Path(), named)
    catalog = {name: about for name, about in catalog.items() if name in chosen or not name.startswith("mdm_")}
    chosen = chosen or [name for name in catalog if len(catalog) == 1 or _describes_things(name, catalog)]
    if not chosen:
        tables = ", ".join(catalog) or "none that this account may read"
        raise ConfigError(f"{without_secrets(url)}: name the tables to load with --table. It has {tables}.")
    origins = {name: _origin(url, name, catalog, chosen) for name in chosen}
    used = {*chosen, *(join.table for origin in origins.values() for join in origin.joins.values())}
    if not named and (others := [name for name in catalog if name not in used]):
        notes.append(f"Left out the table{'s' * (len(others) > 1)} {', '.join(others)}. --table chooses.")
    return origins


def _describes_things(name: str, catalog: dict[str, TableAbout]) -> bool:
    about = catalog[name]
    related = [link.table for link in about.foreign_keys]
    related += [other for other, table in catalog.items() if any(link.table == name for link in table.foreign_keys)]
    if any(holds_details(_bare(name), _bare(other)) for other in related if other != name):
        return False
    points = signs(read_columns(columns_of(about.sample.lazy())))
    # An order has a price and a product, but it is only a link between other rows.
    least = _LEAST_SIGNS * (2 if len({link.table for link in about.foreign_keys} - {name}) > 1 else 1)
    return any(point >= least for entity, point in points.items() if entity != GENERIC)


def _bare(table: str) -> str:
    return table.rpartition(".")[2]


def _origin(url: str, name: str, catalog: dict[str, TableAbout], sources: list[str]) -> Origin:
    about, joins = catalog[name], dict[str, Join]()
    ignored = set[str]()
    carried = {column for link in about.foreign_keys for column in link.columns}

    def join(table: str, label: str, on: dict[str, str], many: bool) -> None:
        if table in catalog and table not in sources and holds_details(_bare(table), _bare(name)):
            while label in joins or label in about.sample.columns:
                label += "_rows"
            settings: dict[str, Any] = {"database": url, "table": table, "on": on, "many": many}
            joins[label] = Join.model_validate(settings)
            surrogate = catalog[table].key if len(catalog[table].key) == 1 else []
            ignored.update(f"{label}.{column}" for column in (*on.values(), *surrogate))

    for link in about.foreign_keys:
        join(link.table, next(iter(link.columns)).removesuffix("_id"), link.columns, False)
    for table, other in catalog.items():
        for link in (link for link in other.foreign_keys if link.table == name):
            join(table, _bare(table), {theirs: ours for ours, theirs in link.columns.items()}, True)
    location = Location.model_validate({"database": url, "table": name})
    return Origin(location, joins, key=about.key, carried=carried, ignored=ignored)
