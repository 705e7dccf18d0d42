import random
import uuid
from datetime import date

import pytest
from exports import export_table
from pydantic import TypeAdapter

from mdm.admin.reset import reset_index
from mdm.interfaces.export import tables
from mdm.interfaces.export.files import export_file
from mdm.interfaces.views.reading import ViewReader
from mdm.model.errors import MdmError
from mdm.model.plain_values import dates_of, numbers_of
from mdm.model.stages import Stage
from mdm.model.views import View, Where
from mdm.pipelines.load.image_stages import load_image
from mdm.pipelines.load.plan import plan_load
from mdm.services.access.masks import MASK
from mdm.services.hub import Hub
from mdm.services.views.definition import Lens
from mdm.services.views.publishing import publish_in, publish_views
from mdm.store.database import Database
from mdm.store.view_sql import ViewSql, quoted


def sql(database, statement):
    with database.writing() as connection:
        result = connection.exec_driver_sql(statement, execution_options={"no_parameters": True})
        return [tuple(row) for row in result] if result.returns_rows else None


def day(database, text):
    return date.fromisoformat(text) if database.engine.name == "postgresql" else text


def test_columns_are_typed_by_each_systems_conventions_and_masked(world):
    database = world.master.live.database
    assert publish_views(world.hub)[:3] == ["view_ohio", "view_ohio_cards", "view_ohio_records"]
    assert sql(database, "SELECT born, born_text, income, ssn, phone FROM view_secret_everyone ORDER BY euid") == [
        (day(database, "1961-03-14"), "1961-03-14", 1200.5, "212-34-5671", MASK),
        (day(database, "1984-11-02"), "02/11/1984", 12.5, "431-87-1902", None),
        (day(database, "1999-02-11"), "02/11/1999", None, "563-21-8834", MASK),
    ]
    assert sql(database, "SELECT euid, ssn FROM view_ohio ORDER BY 1") == [(world.ann, MASK), (world.bill, MASK)]
    assert sql(database, "SELECT * FROM view_ohio_cards") == [
        (world.ann, "gold", MASK, day(database, "2020-02-03"), "3 Feb 2020")
    ]
    assert sql(database, "SELECT local_id FROM view_ohio_records ORDER BY 1") == [("L1",), ("L2",)]


def test_sql_reads_dates_and_numbers_as_python_does(world):
    database, pick = world.master.live.database, random.Random(1).choice
    parts = ["1984", "2000", "1900", "0000", "02", "2", "13", "29", "30", "31", "04", "Feb", "xyz", ""]
    dates = {
        pick(["-", "/", ". ", " ", ""]).join(pick(parts) for _ in "abc") + pick(["", "", "T10:00"]) for _ in range(3000)
    }
    numbers = {
        "".join(pick(["1", "234", "0", ",", ".", "-", " ", "$", "e"]) for _ in range(pick(range(6))))
        for _ in range(3000)
    }
    maker = ViewSql(database.engine.name)
    for kind, texts, read in (("date", dates | {"Feb 3, 2020"}, dates_of), ("number", numbers, numbers_of)):
        values = f"WITH given(x) AS (VALUES {', '.join(f'({quoted(text)})' for text in texts)})"
        rows = sql(
            database, f"{values} SELECT x, {maker.typed('x', kind, '0')}, {maker.typed('x', kind, '1')} FROM given"
        )
        assert sum(row[1] is not None for row in rows) > 50
        for text, *both in rows:
            readings = [day(database, str(row)) if kind == "date" else row for row in read(text)] or [None]
            assert both == [readings[0], readings[-1]], text


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ({"state": ["Oh", "it's 100%: $1"]}, "ann bill"),
        ({"given": "CHLOÉ"}, "chloe"),
        ([{"system": "lab", "city": {"starts_with": "ak"}}, {"state": "OR"}], "bill chloe"),
        ({"system": {"none_of": "clinic"}}, "bill"),
        ({"phone": "(937) 461-9900"}, "ann"),
        ({"phone": {"present": False}}, "bill"),
        ({"cards.kind": {"none_of": "gold"}}, "bill chloe"),
        ({"cards.issued": {"min": "2020-02-03"}}, "ann"),
        ({"born": {"min": "1984-01-01", "max": "1999-06-30"}}, "bill"),
        ({"income": {"min": "12.5"}}, "ann bill"),
        ({"note": {"present": True}}, "bill"),
    ],
)
def test_the_database_and_a_lens_choose_the_same_entities(world, where, expected):
    lens = Lens(world.hub.config, View(where=TypeAdapter(Where).validate_python(where)))
    database, expected = world.master.live.database, [getattr(world, name) for name in expected.split()]
    with database.reading() as connection:
        reader = ViewReader(database, connection, lens)
        assert [row["euid"] for row in reader.rows(limit=9).values()] == expected
        assert [euid for frame in reader.frames() for euid in frame["euid"]] == expected
    entities = map(world.people.entity, (world.ann, world.bill, world.chloe))
    assert [
        entity.euid for entity in entities if lens.admits(entity.golden, [r.system for r in entity.records])
    ] == expected


def test_publishing_follows_the_settings_keeps_grants_and_spares_others_objects(world):
    database, config, role = world.master.live.database, world.hub.config, f"bi_{uuid.uuid4().hex}"
    world.master.views.keep_published()
    on_postgresql = database.engine.name == "postgresql"
    if on_postgresql:
        sql(database, f"CREATE ROLE {role}; GRANT SELECT ON view_ohio TO {role}")
    sql(database, "CREATE VIEW view_mine AS SELECT 1 AS one")
    views = {"mine": View(sql=True), "ohio": View(fields=["city"], sql=True)}
    with pytest.raises(MdmError, match="view_mine of its own"):
        publish_in(database, config.model_copy(update={"views": views}))
    assert sql(database, "SELECT * FROM view_mine") == [(1,)]
    become = f"SET LOCAL ROLE {role}" if on_postgresql else "SELECT 1"
    with database.reading() as connection:
        connection.exec_driver_sql(become)
        assert connection.exec_driver_sql("SELECT * FROM view_ohio ORDER BY euid").first() == (world.ann, "Dayton")
    with pytest.raises(MdmError, match="view_secret_everyone"):
        sql(database, "SELECT * FROM view_secret_everyone")


def test_a_load_and_a_reset_work_under_published_views(hub_folder, database_url, editing, monkeypatch, tmp_path):
    with editing(hub_folder) as config:
        config["views"] = {"all": {"sql": True, "local_ids": "all", "where": {"system": "clinic"}}}
    hub, messages = Hub.open(hub_folder).with_database(database_url), []
    publish_views(hub)
    with Database(database_url) as database:
        sql(database, "CREATE VIEW report AS SELECT count(*) FROM view_all")
        plan = plan_load(hub, Stage.LOAD)
        load_image(plan, plan.image, messages.append)
        assert any("staging" in message for message in messages) == (database.engine.name == "postgresql")
        assert not [message for message in messages if "SQL views" in message]
        clinic = export_table(hub, "xref").filter(system="clinic")["euid"].n_unique()
        assert sql(database, "SELECT * FROM report") == [(clinic,)]

        monkeypatch.setattr(tables, "_SLICE_ENTITIES", 100)
        whole = export_table(hub, "golden", origins=True, from_image=True)
        assert export_table(hub, "golden", origins=True).equals(whole)
        assert export_file(hub, "golden", tmp_path / "all.csv", None, False, False) == whole.height

        reset_index(hub)
        assert sql(database, "SELECT * FROM report") == [(0,)]
