from functools import cache

import polars as pl
import pytest

from mdm.model.config import HubConfig
from mdm.standardize import Standardizer, ValueStandardizer, infer_conventions


@pytest.fixture(scope="session")
def values():
    """`values(kind, locale)` is a shared ValueStandardizer."""
    return cache(ValueStandardizer)


@pytest.fixture(scope="session")
def standardize():
    """Each row's values of the one attribute, less absent parts. Bulk and single must agree on them."""

    def run(fields, rows, *, children=None, attribute=None, **settings):
        entity = {"fields": fields, "children": children or {}}
        config = HubConfig.model_validate({"entity_types": {"thing": entity}, **settings})
        entity = config.entity_types["thing"]
        schema = dict.fromkeys(["system", "local_id", *fields], pl.String)
        for name, child in entity.children.items():
            schema[name] = pl.List(pl.Struct(dict.fromkeys(child.fields, pl.String)))
        rows = [row if isinstance(row, dict) else dict(zip(fields, row, strict=True)) for row in rows]
        records = pl.DataFrame(
            [{"system": "a", "local_id": str(n), **row} for n, row in enumerate(rows)], schema=schema
        )
        standardizer = Standardizer(config, infer_conventions(records, entity, config))
        [chosen] = [found for found in entity.attributes if attribute in (None, found.name)]
        single = [standardizer.record(record, chosen) for record in records.iter_rows(named=True)]
        expected = [{"record": number, **value} for number, found in enumerate(single) for value in found]
        assert standardizer.attribute(records, chosen).to_dicts() == expected
        return [[{part: v for part, v in value.items() if v is not None} for value in found] for found in single]

    return run
