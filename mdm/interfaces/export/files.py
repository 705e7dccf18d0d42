"""Exports as files. Each is audited, and noted so that an erasure can find it."""

from collections.abc import Iterable
from contextlib import closing
from itertools import chain
from pathlib import Path

import polars as pl

from mdm.connectors.output import check_destination
from mdm.connectors.streams import format_of, streaming
from mdm.interfaces.export.tables import export_frames
from mdm.services.access.guard import Access, operator
from mdm.services.erasure_ledger.copies import note_copy
from mdm.services.hub import Hub
from mdm.services.replacing import whole_file


def export_file(hub: Hub, what: str, out: Path, entity_type: str | None, origins: bool, from_image: bool) -> int:
    """Nothing is masked. Gives the number of rows."""
    is_workbook = what == "rejects" and out.suffix.lower() == ".xlsx"
    check_destination(out.with_suffix(".csv") if is_workbook else out)
    with closing(export_frames(hub, what, entity_type, origins, from_image)) as frames:
        first = next(frames)
        note_export(hub, out, what + " of the image" * from_image, entity_type)
        if is_workbook:
            from mdm.pipelines.intake.bad_file import write_bad_workbook

            write_bad_workbook(first, out)
            return first.height
        return write_frames(out, first, frames)


def write_frames(out: Path, first: pl.DataFrame, rest: Iterable[pl.DataFrame]) -> int:
    count = 0
    with whole_file(out) as file, streaming(file, format_of(out), first.schema) as write:
        for frame in chain([first], rest):
            write(frame)
            count += frame.height
    return count


def note_export(hub: Hub, out: Path, what: str, entity_type: str | None) -> None:
    note_copy(hub, out, "export")
    with Access(hub) as access:
        access.audit(operator(), "export", entity_type, what=f"{what}, not masked")
