"""Corrected rejects, and no other rows, through their mapping and rules: into the index, or to await the load."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from mdm.interfaces.master_index import MasterIndex
from mdm.model.nesting import flatten
from mdm.pipelines.intake.bad_file import read_bad_file
from mdm.pipelines.intake.corrections import Correction, Corrections
from mdm.pipelines.intake.rejects import (
    Reject,
    clear_rejects,
    latest_readings,
    list_rejects,
    open_rejects,
    unloaded_ids,
)
from mdm.quality.live import FILTERED, RecordCleanser
from mdm.quality.mapping import SourceMapping
from mdm.services.hub import Hub
from mdm.services.hub_lock import load_lock
from mdm.services.live.admission import ID_TAKEN
from mdm.services.live.commands import Put
from mdm.services.live.outcomes import Result
from mdm.services.load_state import read_state
from mdm.standardize import Conventions, Standardizer

_BATCH = 2_000


class Resubmitted(BaseModel):
    reject: Reject
    outcome: Result | Literal["queued", "accepted", "filtered"]
    """`accepted` waits for the load. Only a `refused` row is still a reject."""
    euid: str | None = None
    reasons: list[str] = []


class FileResubmitted(BaseModel):
    outcomes: dict[str, int]
    refusals: list[tuple[int, str]]
    """Each with its line in the file."""
    notes: list[str]


def resubmit(
    hub: Hub, corrected: Sequence[tuple[Reject, Mapping[str, object]]], *, actor: str, index: MasterIndex | None = None
) -> list[Resubmitted]:
    """Each row is whole, in its source's columns. Sending one again, as after a crash, does no harm."""
    with ExitStack() as stack:
        if index is None and any(reject.reject_id for reject, _ in corrected):
            index = stack.enter_context(MasterIndex(hub.folder))

        @cache
        def cleanser(source: str, entity_type: str) -> RecordCleanser:
            if index:
                return RecordCleanser(hub.config, source, index.live.rules(entity_type).standardizer)
            conventions = latest_readings(hub).conventions.get(entity_type, Conventions())
            return RecordCleanser(hub.config, source, Standardizer(hub.config, conventions))

        corrections = [reject.correction(flatten(row), actor) for reject, row in corrected]
        taken = _taken_ids(hub, index, corrections)
        results, puts = [], {}
        for number, (reject, row) in enumerate(corrected):
            if reject.source not in hub.config.sources_of(reject.entity_type):
                results.append(Resubmitted(reject=reject, outcome="refused", reasons=["its source has been removed"]))
                continue
            source = cleanser(reject.source, reject.entity_type)
            verdict, new_id = source.cleanse(row), corrections[number].new_id(source.mapping)
            reasons = verdict.reasons or [ID_TAKEN] * (number in taken)
            outcome = "filtered" if reasons == [FILTERED] else "refused" if reasons else "accepted"
            results.append(Resubmitted(reject=reject, outcome=outcome, reasons=reasons))
            if reject.reject_id and not reasons:
                puts[number] = Put(
                    entity_type=reject.entity_type,
                    system=verdict.record["system"],
                    local_id=verdict.record["local_id"],
                    values=row,
                    source=reject.source,
                    only_new=bool(new_id),
                    actor=actor,
                    reason="A rejected row, corrected.",
                    received_at=reject.rejected_at,  # It must not overwrite what its system has sent since.
                )
        numbers = list(puts)
        for start in range(0, len(numbers), _BATCH):
            assert index
            batch = numbers[start : start + _BATCH]
            for number, answer in zip(batch, index.submit([puts[number] for number in batch]), strict=True):
                update = answer.model_dump(include={"outcome", "euid", "reasons"})
                results[number] = results[number].model_copy(update=update)

        settled = [number for number, result in enumerate(results) if result.outcome != "refused"]
        if settled:
            Corrections(hub).add(corrections[number] for number in settled)
        if index and settled:
            clear_rejects(index.live.database, [*filter(None, (results[n].reject.reject_id for n in settled))])
        return results


def _taken_ids(hub: Hub, index: MasterIndex | None, corrections: Sequence[Correction]) -> set[int]:
    """The places of those that give their row the local id of another reject, correction or good row.

    An open index answers for its own records, when the row is written."""
    found, earlier = set[int](), Corrections(hub)
    for name in {correction.source for correction in corrections} & set(hub.config.sources):
        mapping = SourceMapping(hub.config, name)
        entity_type, system = mapping.source.entity_type, mapping.source.system
        new_ids = {n: fix.new_id(mapping) for n, fix in enumerate(corrections) if fix.source == name}
        if not (wanted := set(filter(None, new_ids.values()))):
            continue
        rejects = list_rejects(hub, entity_type, name, 0, None, index.live.database) if index else open_rejects(hub)
        holders = {reject.local_id: reject.key for reject in rejects if reject.source == name}
        if not index:
            holders |= dict.fromkeys(unloaded_ids(hub, entity_type, system, wanted), "")
        elif index.queue_state().held:
            with index.live.reader(entity_type) as reader:
                records = reader.named({(system, local_id) for local_id in wanted})
            holders |= {local_id: "" for (_, local_id), old in records.items() if old.version.status != "deleted"}
        holders |= {local_id: key for key, local_id in earlier.new_ids(name).items()}
        for number, local_id in new_ids.items():
            if local_id and holders.setdefault(local_id, corrections[number].key) != corrections[number].key:
                found.add(number)
    return found


def resubmit_file(hub: Hub, path: Path, actor: str) -> FileResubmitted:
    with load_lock(hub):
        file = read_bad_file(hub, path, open_rejects(hub))
        results = resubmit(hub, [(reject, row) for _, reject, row in file.corrected], actor=actor)
    done = FileResubmitted(outcomes={}, refusals=file.faults, notes=[])
    for (line, *_), result in zip(file.corrected, results, strict=True):
        if result.outcome == "refused":
            done.refusals.append((line, "; ".join(result.reasons)))
        else:
            done.outcomes[result.outcome] = done.outcomes.get(result.outcome, 0) + 1
    done.refusals.sort()
    if file.unknown:
        done.notes.append(f"Passed over, as they are rejects no longer: {file.unknown:,} of the file's rows.")
    if file.reformatted:
        done.notes.append(
            "A spreadsheet has reformatted this file's numbers or dates. Those that were not edited are restored; "
            "an edited one may have lost its leading zeros. An .xlsx bad file keeps every cell as it is typed."
        )
    if "accepted" in done.outcomes:
        awaited = read_state(hub).signed_off
        remedy = "The image left for sign-off lacks them: run `mdm load --until image` again." if awaited else ""
        done.notes.append(f"The accepted rows join the next load. {remedy}".strip())
    return done
