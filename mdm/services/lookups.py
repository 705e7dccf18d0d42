"""Reads the tables of codes that `mdm.yaml` keeps in files, so that the rest of the product sees only their values."""

from pathlib import Path

import polars as pl

from mdm.cleansing.columns import find_column
from mdm.connectors.readers import open_table
from mdm.model.config import HubConfig
from mdm.model.errors import ConfigError
from mdm.model.mistakes import choices
from mdm.model.transforms import LookupTable


def with_lookups(config: HubConfig) -> HubConfig:
    lookups = {name: _filled(name, lookup, config.folder) for name, lookup in config.lookups.items()}
    return config.model_copy(update={"lookups": lookups})


def _filled(name: str, lookup: LookupTable, folder: Path) -> LookupTable:
    """Codes that are written out take the place of the file's."""
    if not lookup.path:
        return lookup
    table, where = open_table(folder / lookup.path), f"{lookup.path} (look-up '{name}')"
    batch = table.collect()
    if batch.unreadable:
        raise ConfigError(f"{where}, line {batch.unreadable[0].position}: {batch.unreadable[0].reason}.")
    if len(table.columns) < 2:
        raise ConfigError(f"{where} needs a column of codes and one of values.")
    wanted = lookup.key or table.columns[0], lookup.value or table.columns[1]
    for column in wanted:
        if not find_column(column, table.columns):
            raise ConfigError(f"{where} has no column '{column}'. {choices(column, table.columns)}")
    key, value = (pl.col(find_column(column, table.columns) or column) for column in wanted)
    pairs = batch.rows.select(key=key, value=value.fill_null("")).drop_nulls("key").unique(maintain_order=True)
    if len(values := dict(pairs.iter_rows())) < pairs.height:
        raise ConfigError(f"{where} gives a code two values. Keep one row for each code.")
    return lookup.model_copy(update={"values": values | lookup.values})
