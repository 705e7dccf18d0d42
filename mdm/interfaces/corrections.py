"""Discarding a rejected row, and taking a correction or a discard back."""

import polars as pl

from mdm.interfaces.master_index import MasterIndex
from mdm.pipelines.intake.corrections import Correction, Corrections, cells_in
from mdm.pipelines.intake.rejects import Reject, clear_rejects, enter_rejects, list_rejects
from mdm.quality.cleanser import REJECTS
from mdm.quality.live import RecordCleanser
from mdm.services.live.commands import Command, Delete, Put
from mdm.services.live.errors import ConflictError, NotFoundError
from mdm.services.live.outcomes import Outcome
from mdm.services.live.past import versions_at
from mdm.store.models import is_empty
from mdm.store.rejects import discount_last_reject

_REASON = "A correction was withdrawn."


def discard(index: MasterIndex, reject: Reject, actor: str) -> None:
    """No sync lists the row again, unless its source changes it."""
    Corrections(index.hub).add([reject.correction(None, actor)])
    clear_rejects(index.live.database, [reject.reject_id or 0])


def find_correction(index: MasterIndex, key: str) -> Correction:
    if found := next((correction for correction in Corrections(index.hub) if correction.key == key), None):
        return found
    raise NotFoundError("There is no such correction. It may have been withdrawn.")


def withdraw(index: MasterIndex, correction: Correction, actor: str) -> str:
    """The row is a reject again, and its record as it was before, unless that has changed since. Says what it did."""
    hub, source = index.hub, index.hub.config.sources.get(correction.source)
    if index.queue_state().held:
        raise ConflictError("The queue is held, and the correction may still be in it. Withdraw it after the replay.")
    with index.live.database.reading() as connection:
        is_loaded = not is_empty(connection)
    said = "The correction is withdrawn."
    if source and is_loaded:
        cleanser = RecordCleanser(hub.config, correction.source, index.live.rules(source.entity_type).standardizer)
        said += "" if correction.discarded else f" {_restore_record(index, cleanser, correction, actor)}"
        _list_again(index, cleanser, correction, actor)
        said += " The row is among the rejected again."
    Corrections(hub).remove([correction])
    return said


def _restore_record(index: MasterIndex, cleanser: RecordCleanser, correction: Correction, actor: str) -> str:
    source, corrected = cleanser.mapping.source, cleanser.cleanse(correction.row).record
    with index.live.reader(source.entity_type) as reader:
        records = list(reader.named({(source.system, corrected["local_id"] or "")}).values())
        if not records or (now := records[0].version).status == "deleted":
            return "The index has no record of it."
        before, values = versions_at(reader, records, now.transaction_id - 1).get(records[0]), reader.rules.values
    if any((values(corrected)[name] or None) != (value or None) for name, value in values(now.row).items()) or (
        before and before.status != "deleted" and before.data == now.data
    ):
        return "Its record has changed since, and stays as it is."
    about = {"entity_type": source.entity_type, "system": now.system, "local_id": now.local_id}
    about |= {"actor": actor, "reason": _REASON}
    command: Command
    if before and before.status != "deleted":
        command = Put.model_validate(about | {"values": values(before.row), "layout": "cleansed"})
    else:
        command = Delete.model_validate(about | {"inferred": True})
    (answer,) = index.submit([command])
    if isinstance(answer, Outcome) and answer.or_raise().outcome == "held":
        return "The record's earlier values are so unlike these that they are held for review."
    return "Its record has its earlier values again." if command.kind == "put" else "The record it made is deleted."


def _list_again(index: MasterIndex, cleanser: RecordCleanser, correction: Correction, actor: str) -> None:
    source, cells = cleanser.mapping.source, cells_in(correction.original)
    listed = list_rejects(index.hub, source.entity_type, correction.source, 0, None, index.live.database)
    if any(reject.key == correction.key for reject in listed):
        return
    verdict = cleanser.cleanse(cells) if cells else None
    row = correction.model_dump(include={"source", "original", "position"}) | {
        "system": source.system,
        "local_id": verdict and verdict.record["local_id"],
        "reasons": correction.reasons or (verdict and verdict.reasons) or ["its correction was withdrawn"],
    }
    with index.live.writing() as turn:
        enter_rejects(turn, source.entity_type, pl.DataFrame([row], REJECTS), actor, _REASON)
        discount_last_reject(turn.connection)
