"""`mdm link`: each row of a file with the entity that it is, and nothing written to the index."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from mdm.connectors.streams import format_of, streaming
from mdm.model.errors import ConfigError, InputError, MdmError
from mdm.model.mistakes import choices
from mdm.model.rows import POSITION, PROBLEM, TEXT
from mdm.model.settings import DateOrder
from mdm.model.sources import System
from mdm.pipelines.intake.discovery import SourceOptions, find_origins
from mdm.pipelines.matching.file_records import open_origin
from mdm.pipelines.matching.link_layout import layout_of
from mdm.pipelines.sync.new_system import conventions_with
from mdm.quality.inference.proposal import SourceFile
from mdm.quality.mapping import SourceMapping
from mdm.services.access.guard import Access, operator
from mdm.services.erasure_ledger.copies import note_copy
from mdm.services.hub import Hub
from mdm.services.live import entities, probing
from mdm.services.live.index import LiveIndex
from mdm.services.live.reader import Reader
from mdm.services.live.rules import UNSTORED, Rules
from mdm.services.replacing import whole_file

_FILE = "the file"
"""Its system. No real one is used, since a duplicate-free system's record could not match its own entity."""
_ROWS_AT_ONCE = 500
_MOST_CANDIDATES = 10
_ADDED = {
    "mdm_verdict": pl.String(), "mdm_euid": pl.String(), "mdm_probability": pl.Float64(),
    "mdm_candidates": pl.List(pl.String), "mdm_explanation": pl.String(),
}  # fmt: skip


def link_file(
    hub: Hub,
    file: Path,
    out: Path,
    say: Callable[[list[str]], None],
    *,
    entity_type: str | None = None,
    columns: Mapping[str, str] | None = None,
    date_order: DateOrder | None = None,
    golden: Sequence[str] = (),
    options: Mapping[str, str] | None = None,
) -> Counter[str]:
    """Every row gives one row, in the same order. Counts them by verdict."""
    kind = format_of(out)
    if out.resolve() == file.resolve():
        raise ConfigError(f"{out} would be overwritten. Give the result a file of its own.")
    entity_type = _entity_type(hub, entity_type)
    origins = find_origins([file], SourceOptions(options or {}), notes := list[str]())
    if len(origins) > 1:
        raise InputError(f"{file} holds several systems. Choose one with --option system=CODE.")
    origin, table = open_origin(origins.popitem()[1])
    batch = table.collect()
    say([*notes, *table.notes])
    with LiveIndex(hub) as live, Access(hub) as access:
        stored = live.rules(entity_type)
        if stored.model.model_id == UNSTORED:
            raise MdmError("The index is empty. Run `mdm load` first.")
        types = stored.model.golden_type.to_schema()
        for name in set(golden) - set(types):
            raise ConfigError(f"--golden: there is no field '{name}'. {choices(name, types)}")
        added = pl.Schema(_ADDED | {f"mdm_golden_{name}": types[name] for name in golden})
        # An earlier result may be linked again, and its verdicts are then no evidence.
        rows = batch.rows.select(name for name in batch.rows.columns if not name.startswith(("mdm_golden_", *_ADDED)))
        rules = _rules_for(
            hub, stored, SourceFile(_FILE, origin, rows.lazy(), table.lists), columns or {}, date_order, say
        )
        unreadable = batch.unreadable_frame.select(POSITION, pl.concat_str(PROBLEM, TEXT, separator=": "))
        rows = pl.concat([rows, unreadable], how="diagonal").sort(POSITION)
        counts, given = Counter[str](), rows.drop(POSITION, PROBLEM)
        note_copy(hub, out, "export")
        with whole_file(out) as stream, streaming(stream, kind, pl.Schema(given.schema | added)) as write:
            for start in range(0, rows.height, _ROWS_AT_ONCE):
                with live.reader(entity_type) as reader:
                    if reader.rules is not stored:
                        raise MdmError("The index's rules changed meanwhile. Run it again.")
                    current_reader = Reader(reader.connection, reader.backend, rules)
                    found = _linked(current_reader, rows.slice(start, _ROWS_AT_ONCE), golden)
                euids = {euid for row in found for euid in row.get("mdm_candidates", ())}
                shown = f", with {', '.join(golden)} not masked" * bool(golden)
                access.audit(operator(), "match", entity_type, sorted(euids), f"the rows of a file{shown}")
                write(given.slice(start, _ROWS_AT_ONCE).hstack(pl.DataFrame(found, schema=added)))
                counts.update(row["mdm_verdict"] for row in found)
    return counts


def _entity_type(hub: Hub, name: str | None) -> str:
    known = list(hub.config.entity_types)
    if len(fitting := [record for record in known if name in (None, record)]) != 1:
        raise ConfigError(f"Name an entity type with --entity. {choices(name or '', known)}")
    return fitting[0]


def _rules_for(
    hub: Hub,
    stored: Rules,
    file: SourceFile,
    columns: Mapping[str, str],
    date_order: DateOrder | None,
    say: Callable[[list[str]], None],
) -> Rules:
    """The index's rules, with the file as their one source, and its own locale and order of dates and names."""
    entity_type = stored.entity_type
    source, spec, is_family_first = layout_of(file, stored.config, entity_type, columns)
    like, source = source.system, source.model_copy(update={"system": _FILE})
    changes = {"sources": {_FILE: source}, "systems": stored.config.systems | {_FILE: System(date_order=date_order)}}
    standardization = stored.config.standardization
    turned = {"family_name_first": [*standardization.family_name_first, *[_FILE] * is_family_first]}
    config = stored.config.model_copy(
        update=changes
        | {"entity_types": {entity_type: spec}, "standardization": standardization.model_copy(update=turned)}
    )
    mapping, rows = SourceMapping(config, _FILE), file.rows.collect()
    feeds = mapping.feeds(rows.drop(POSITION).columns)
    if not any(feeds.values()):
        raise InputError(f"No column is known as a field. Give --column FIELD=COLUMN. {choices('', spec.fields)}")
    used = (column + f" as {' and '.join(fields)}" * (fields != [column]) for column, fields in feeds.items() if fields)
    say([f"Compared: {', '.join(used)}."])
    if unused := [column for column, fields in feeds.items() if not fields]:
        say([f"Only copied: {', '.join(unused)}. --column FIELD=COLUMN has one compared."])
    frozen = stored.matcher.model.conventions
    if like in frozen.locales and not date_order:
        say([f"It has the columns of {like}, so its dates and places are read as that system's are."])
        locales, orders = {_FILE: frozen.locales[like]}, {_FILE: frozen.date_orders.get(like, {})}
        conventions = frozen.model_copy(
            update={"locales": frozen.locales | locales, "date_orders": frozen.date_orders | orders}
        )
    else:
        conventions = conventions_with(stored, config, mapping.frame(rows))
        say(conventions.notes[len(frozen.notes) :])
    body = stored.matcher.model.model_copy(update={"conventions": conventions}).model_dump_json()
    return Rules(replace(hub, config=config), replace(stored.model, config=config, body=body))


def _linked(reader: Reader, rows: pl.DataFrame, golden: Sequence[str]) -> list[dict[str, Any]]:
    readable = rows.filter(pl.col(PROBLEM).is_null()).drop(POSITION, PROBLEM).iter_rows(named=True)
    sought = [probing.as_version(reader.rules, row, _FILE) for row in readable]
    answers = iter(probing.probe(reader, sought, _MOST_CANDIDATES))
    found: list[dict[str, Any]] = []
    for problem in rows[PROBLEM]:
        candidates = [] if problem else [candidate for candidate in next(answers) if candidate.verdict != "no_match"]
        if best := min(candidates, key=lambda candidate: candidate.verdict != "match", default=None):
            euid = best.euid if best.verdict == "match" else None
            values = (
                best.verdict,
                euid,
                best.probability,
                [candidate.euid for candidate in candidates],
                str(best.explanation),
            )
            found.append(dict(zip(_ADDED, values, strict=True)))
        else:
            found.append({"mdm_verdict": "unreadable" if problem else "no_match", "mdm_explanation": problem})
    views = entities.present(reader, {row["mdm_euid"] for row in found if golden and row.get("mdm_euid")})
    for row in found:
        if view := views.get(row.get("mdm_euid", "")):
            row |= {f"mdm_golden_{name}": view.golden.get(name) for name in golden}
    return found
