"""Writes ADT messages. Those that come at once, on several connections, share their reads and their commits."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from mdm.connectors.hl7.events import Action
from mdm.connectors.hl7.message import Message
from mdm.interfaces.entity_index import EntityIndex
from mdm.interfaces.fhir.patients import patient_type
from mdm.interfaces.hl7.changes import Change, Translator
from mdm.interfaces.master_index import MasterIndex
from mdm.interfaces.opened_hub import OpenedHub
from mdm.model.access import Caller, ForbiddenError
from mdm.model.errors import MdmError
from mdm.services.batching import Gatherer
from mdm.services.live.outcomes import Outcome
from mdm.services.live.rules import Rules
from mdm.services.queue.admission import Answer
from mdm.store.inbound import count_copies, stored_copies

_WARNINGS = {
    "held": "the update looks like another person, and waits for a steward",
    "outdated": "the index holds a newer version of the record",
}


class Arrival(NamedTuple):
    message: Message
    action: Action
    caller: Caller


class Written(NamedTuple):
    refused: Sequence[tuple[Change, Outcome]] = ()
    warnings: Sequence[str] = ()


class Feed:
    """Safe to share between threads."""

    def __init__(self, master: MasterIndex) -> None:
        self._master, self._gathered = master, Gatherer[Arrival, Written](self._write_all)

    def write(self, arrival: Arrival) -> Written:
        """Returns after the commit. A message that was applied before changes nothing."""
        return self._gathered(arrival)

    def translator(self, opened: OpenedHub) -> Translator:
        entity_type = _patient_type(opened) or patient_type(self._master)
        with opened.live.database.glancing() as connection:
            return _translator(opened, opened.live.rules(entity_type, connection))

    def _write_all(self, arrivals: list[Arrival]) -> list[Written | Exception]:
        opened = self._master.opened
        translator = self.translator(opened)
        digests = [digest_of(opened, "applied", arrival.message, arrival.caller) for arrival in arrivals]
        with opened.queue.database.glancing() as connection:
            applied = stored_copies(connection, digests)
        results: list[Written | Exception] = [Written()] * len(arrivals)
        batches = {}
        for place, (message, action, caller) in enumerate(arrivals):
            if digests[place] in applied:
                continue
            changes, reason = list[Change](), {"reason": f"HL7 {message.event[:3]}"}
            try:
                changes = [change | reason for change in translator.changes(message, action, caller)]
                index = EntityIndex(lambda: opened, self._master.submit, translator.entity_type, caller)
                batches[place] = changes, index.checked(changes)
            except ForbiddenError as error:  # It needs a second approver, who can send its dead letters again.
                veto = Outcome(outcome="refused", refusal="vetoed", reasons=[str(error)])
                results[place] = Written([(change, veto) for change in changes])
            except MdmError as error:
                results[place] = error
        commands = [command for _, batch in batches.values() for command in batch.commands]
        answers, done = iter(self._master.submit(commands) if commands else ()), dict[str, int]()
        for place, (changes, batch) in batches.items():
            results[place] = written = _written(changes, batch.answered(list(islice(answers, len(batch.commands)))))
            done |= {} if written.refused else {digests[place]: 1}
        # Senders repeat only what has no ACK, and that then finds its own values. So this need not wait for the disk.
        if done:
            with opened.queue.database.writing(flushed=False) as connection:
                count_copies(connection, done)
        return results


def digest_of(opened: OpenedHub, fate: str, message: Message, caller: Caller) -> str:
    """Without MSH-7, which some senders set anew when they send a message again."""
    head, *rest = (segment.fields for segment in message.segments)
    return opened.access.key.sign(f"hl7 {fate}", repr([caller.name, head[:7], head[8:], rest]))


def _written(changes: Sequence[Change], answers: Sequence[Answer]) -> Written:
    refused, warnings = list[tuple[Change, Outcome]](), list[str]()
    for change, answer in zip(changes, answers, strict=True):
        if not isinstance(answer, Outcome):
            continue
        if answer.refusal == "not_found" and change["kind"] == "merge_records" and not refused:
            warnings.append("MRG-1 names no record, so only PID-3's was written")
        elif answer.refusal:
            refused.append((change, answer))
        warnings += [*answer.warnings, *filter(None, [_WARNINGS.get(answer.outcome)])]
    return Written(refused, list(dict.fromkeys(warnings)))


@lru_cache(maxsize=1)
def _patient_type(opened: OpenedHub) -> str | None:
    return opened.hub.config.fhir.patient_type(opened.hub.config.entity_types)


@lru_cache(maxsize=1)
def _translator(opened: OpenedHub, rules: Rules) -> Translator:
    return Translator(opened.hub.config, rules)
