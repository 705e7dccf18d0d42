"""Only the commit of a change set writes transactions, events, counters and membership."""

import ast
from pathlib import Path

import mdm

GUARDED = {"transactions", "events", "counters", "entities", "records"}
WRITING = {"add_rows", "change_rows", "put_row", "delete_rows", "insert", "upsert", "copy_in", "write_rows"}
ALLOWED = {
    "store/change_set.py",
    "store/counters.py",
    "store/bulk.py",  # The load copies a whole image into an empty index.
    "services/live/turn.py",  # It skips the numbers that another copy of the index may have issued.
}


def is_guarded(node):
    return isinstance(node, ast.Attribute) and node.attr in GUARDED and getattr(node.value, "id", "") == "schema"


def writes(source):
    for call in (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Call)):
        name = getattr(call.func, "attr", getattr(call.func, "id", ""))
        is_statement = name in ("insert", "update", "delete") and is_guarded(getattr(call.func, "value", None))
        if name == "write_counters" or is_statement or (name in WRITING and any(map(is_guarded, call.args))):
            yield name


def test_the_search_finds_each_way_of_writing():
    source = "schema.events.insert(); write_counters(c); b.copy_in(c, schema.records); read_rows(c, schema.events)"
    assert list(writes(source)) == ["insert", "write_counters", "copy_in"]


def test_no_other_module_writes_them():
    root = Path(mdm.__file__).parent
    writers = {str(file.relative_to(root)) for file in root.rglob("*.py") if any(writes(file.read_text("utf-8")))}
    # The load's image is files, which take the tables' shapes.
    assert {name for name in writers if not name.startswith("pipelines/load/image")} <= ALLOWED
