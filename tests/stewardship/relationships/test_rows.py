"""A load and a live write make the same rows of a record's references."""

from copy import deepcopy
from random import Random

import polars as pl
import pytest
from linked import CONFIG

from mdm.model.config import HubConfig
from mdm.services.matching.references import ReferenceRows
from mdm.standardize import Conventions, Standardizer

TEXTS = [None, None, "", "7", "007", "7.0", "C-12", "v 100", "V100", "NULL", "n/a", "-", "é1", "a", "1" * 600, "1\n"]
TEXTS += ["2020", "03/15/2019", 'a "b"']


@pytest.mark.parametrize("kind", CONFIG["entity_types"])
@pytest.mark.parametrize("size", [0, 300])
def test_a_frame_gives_the_rows_that_its_records_give(kind, size):
    settings, random = deepcopy(CONFIG), Random(1)
    job = {"firm": {"type": "reference", "to": "organization", "system": "crm", "start": "since"}, "since": "date"}
    settings["entity_types"]["person"]["children"] = {"jobs": {"fields": job}}
    config = HubConfig.model_validate(settings)
    fields = settings["entity_types"][kind]["fields"]
    records = [
        {name: random.choice(TEXTS) for name in fields}
        | {"jobs": [{name: random.choice(TEXTS) for name in job} for _ in range(random.randrange(3))]}
        | {"system": random.choice(["erp", "crm"]), "_record_id": number, "_transaction_id": 1}
        for number in range(size)
    ]
    types = dict.fromkeys([*fields, "system"], pl.String) | dict.fromkeys(["_record_id", "_transaction_id"], pl.Int64)
    frame = pl.DataFrame(records, types | {"jobs": pl.List(pl.Struct(dict.fromkeys(job, pl.String)))})
    rows = ReferenceRows(config, kind, Standardizer(config, Conventions()))
    expected = [found for record in records for found in rows.of_record(record["_record_id"], 1, record)]
    for table, made in rows.of_frame(frame).items():
        assert made.columns == table.c.keys()
        assert made.rows() == [row for owner, row in expected if owner is table]
