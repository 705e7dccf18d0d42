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
from mdm.pipelines.intake.rejects import Reject, clear_rejects, latest_readings, open_rejects
from mdm.quality.live import FILTERED, RecordCleanser
from mdm.services.hub import Hub
from mdm.services.hub_lock import load_lock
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

        results, puts = [], {}
        for number, (reject, row) in enumerate(corrected):
            if reject.source not in hub.config.sources_of(reject.entity_type):
                results.append(Resubmitted(reject=reject, outcome="refused", reasons=["its source has been removed"]))
                continue
            verdict = cleanser(reject.source, reject.entity_type).cleanse(row)
            outcome = "filtered" if verdict.reasons == [FILTERED] else "refused" if verdict.reasons else "accepted"
            results.append(Resubmitted(reject=reject, outcome=outcome, reasons=verdict.reasons))
            if reject.reject_id and not verdict.reasons:
                puts[number] = Put(
                    entity_type=reject.entity_type,
                    system=verdict.record["system"],
                    local_id=verdict.record["local_id"],
                    values=row,
                    source=reject.source,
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

        settled = [
            correction for correction, result in zip(corrected, results, strict=True) if result.outcome != "refused"
        ]
        if settled:
            Corrections(hub).add(
                Correction(source=reject.source, original=reject.original, row=flatten(row)) for reject, row in settled
            )
        if index and settled:
            clear_rejects(index.live.database, [reject.reject_id for reject, _ in settled if reject.reject_id])
        return results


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
