"""An ADT message as commands of the index."""

from collections.abc import Iterator
from typing import Any

from mdm.cleansing.columns import cells_of
from mdm.connectors.hl7.events import Action, Number, Subject, prior_numbers, record_numbers, subjects_of
from mdm.connectors.hl7.message import NULL, Code, Hl7Error, Message
from mdm.connectors.hl7.pid import fields_of, patient_of, row_of, stated_in
from mdm.connectors.patients.from_patient import read_patient
from mdm.interfaces.fhir.layout import PatientLayout
from mdm.interfaces.hl7.authorities import Authorities
from mdm.model.access import Caller
from mdm.model.config import HubConfig
from mdm.quality.mapping import SourceMapping
from mdm.services.live.commands import RecordId
from mdm.services.live.rules import Rules

Change = dict[str, Any]


class Translator:
    """For as long as the settings and the rules stay the same."""

    def __init__(self, config: HubConfig, rules: Rules) -> None:
        self.authorities, self.entity_type, self._names = Authorities(config), rules.entity_type, rules.names
        self._layout = PatientLayout(config, rules)
        self._sources: dict[str, tuple[str, list[tuple[str, str]]]] = {}
        """By system, its source of HL7 files: the name, and each column with the field or child list that it feeds."""
        for name, source in rules.config.sources_of(rules.entity_type).items():
            if source.is_hl7:
                self._sources.setdefault(source.system, (name, [*SourceMapping(rules.config, name).uses()]))

    def changes(self, message: Message, action: Action, caller: Caller) -> Iterator[Change]:
        subjects = list(subjects_of(message))
        if action in ("link", "unlink"):
            if len(subjects) != 2:
                raise Hl7Error(Code.SEGMENT_SEQUENCE_ERROR, "the message needs two PID segments", "PID", 2)
            record, other = (next(iter(self.records(message, subject, caller))) for subject in subjects)
            yield {"kind": f"{action}_records", "record": record, "other": other}
            return
        if len(subjects) > 1 and action in ("register", "delete"):
            raise Hl7Error(Code.SEGMENT_SEQUENCE_ERROR, "the message may have only one PID segment", "PID", 2)
        for subject in subjects:
            records = self.records(message, subject, caller)
            if action == "delete":
                yield from ({"kind": "delete", **dict(record)} for record in records)
            elif action == "merge":
                yield from self._merges(message, subject, records)
            else:
                yield from (self._put(message, subject, record, records) for record in records)

    def records(self, message: Message, subject: Subject, caller: Caller) -> dict[RecordId, Number]:
        """Those that PID-3 names and the sender may write, one for each system."""
        numbers, known = record_numbers(message, subject.pid, self.authorities.system), dict[str, Number]()
        for number in numbers:
            if system := self.authorities.system(number):
                known.setdefault(system, number)
        if allowed := [system for system in known if system in caller.systems]:
            return {RecordId(system=system, local_id=known[system].value): known[system] for system in allowed}
        problem = "this sender may not write for" if known else "mdm.yaml has no system for"
        place = "PID", 1, 3, numbers[0].place, 4
        raise Hl7Error(Code.UNKNOWN_KEY_IDENTIFIER, f"{problem} that assigning authority", *place, rejects=bool(known))

    def _merges(self, message: Message, subject: Subject, survivors: dict[RecordId, Number]) -> Iterator[Change]:
        """The survivor is written first, since it may be new. It then starts from the retired record's values."""
        priors = prior_numbers(subject, next(iter(survivors.values())), self.authorities.system)
        pairs = {
            survivor: [prior.value for prior in priors if self.authorities.system(prior) == survivor.system]
            for survivor in survivors
        }
        if not any(pairs.values()):
            problem = "MRG-1 and PID-3 have different assigning authorities"
            raise Hl7Error(Code.UNKNOWN_KEY_IDENTIFIER, problem, "MRG", 1, 1, priors[0].place, 4)
        for survivor, retired in pairs.items():
            yield self._put(message, subject, survivor, survivors) | {"inherits": next(iter(retired), None)}
            merge = {"kind": "merge_records", "system": survivor.system, "survivor": survivor.local_id}
            yield from (merge | {"local_id": local_id, "by_source": True} for local_id in retired)

    def _put(self, message: Message, subject: Subject, record: RecordId, records: dict[RecordId, Number]) -> Change:
        """Through the mapping of the system's HL7 files or, if it has none, by the types of the fields."""
        values: dict[str, Any]
        if record.system in self._sources:
            source, uses = self._sources[record.system]
            row = row_of(subject, records.values()) | {"id": record.local_id, "authority": records[record].authority}
            if any(column not in row for column, _ in uses):
                row |= fields_of(message, subject)
            cell = cells_of(row)
            read = {column: cell(column) or cell(column.partition("[")[0]) for column, _ in uses}
            stated = {target.partition(".")[0] for column, target in uses if read[column]}
            wanted = {column.partition("[")[0].partition(".")[0].casefold() for column in read}
            values = {name: None if text == NULL else text for name, text in row.items() if name.casefold() in wanted}
            how = {"source": source}
        else:
            values = read_patient(self._layout, patient_of(subject.pid, records.values())).values
            stated = stated_in(subject.pid, self._layout) | {name for name, value in values.items() if value}
            how = {"layout": "fields"}
        keeps = [name for name in self._names if name not in stated]
        return {"kind": "put", **dict(record), "values": values, "keeps": keeps, **how}
