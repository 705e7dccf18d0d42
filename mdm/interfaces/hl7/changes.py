"""An ADT message as commands of the index."""

from collections.abc import Callable, Collection, Iterator
from typing import Any

from mdm.cleansing.columns import cells_of
from mdm.connectors.hl7.authorities import Authorities
from mdm.connectors.hl7.events import Action, Number, Subject, prior_numbers, record_numbers, subjects_of
from mdm.connectors.hl7.message import NULL, Code, Hl7Error, Message
from mdm.connectors.hl7.pid import fields_of, patient_of, row_of, stated_in
from mdm.connectors.patients.from_patient import read_patient
from mdm.connectors.patients.rows import Row
from mdm.interfaces.fhir.layout import PatientLayout
from mdm.model.access import Caller
from mdm.model.config import HubConfig
from mdm.model.statements import AUTHORITY, ID
from mdm.quality.mapping import SourceMapping
from mdm.services.live.commands import RecordId
from mdm.services.live.rules import Rules

Change = dict[str, Any]


class UnknownAuthorityError(Hl7Error):
    def __init__(self, number: Number) -> None:
        problem = "mdm.yaml has no system for that assigning authority"
        super().__init__(Code.UNKNOWN_KEY_IDENTIFIER, problem, "PID", 1, 3, number.place, 4)
        self.number = number


class _Source:
    def __init__(self, mapping: SourceMapping) -> None:
        self.mapping, self.uses = mapping, [*mapping.uses()]
        self.wanted = {column.partition("[")[0].partition(".")[0].casefold() for column, _ in self.uses}
        self.id_reads = {column for column, target in self.uses if target == "local_id"}

    def row(self, message: Message, subject: Subject, number: Number, numbers: Collection[Number]) -> Row:
        row = row_of(subject, numbers) | {ID: number.value, AUTHORITY: number.authority}
        return row if self.wanted <= row.keys() else row | fields_of(message, subject)

    def local_id(self, number: Number, row: Callable[[], Row] = dict) -> str | None:
        """A source with no `id` has no lasting one but the number."""
        if not self.id_reads:
            return number.value
        cells = {ID: number.value, AUTHORITY: number.authority} | ({} if self.id_reads <= {ID, AUTHORITY} else row())
        return self.mapping.local_id({name: None if text == NULL else text for name, text in cells.items()})


class Translator:
    """For as long as the settings and the rules stay the same."""

    def __init__(self, config: HubConfig, rules: Rules) -> None:
        self.authorities, self.entity_type, self._names = Authorities(config), rules.entity_type, rules.names
        self._layout = PatientLayout(config, rules)
        self._sources: dict[str, _Source] = {}
        """By system, its source of HL7 files."""
        for name, source in rules.config.sources_of(rules.entity_type).items():
            if source.is_hl7:
                self._sources.setdefault(source.system, _Source(SourceMapping(rules.config, name)))

    def changes(self, message: Message, action: Action, caller: Caller) -> Iterator[Change]:
        subjects = subjects_of(message, action)
        if action in ("link", "unlink"):
            record, other = (next(iter(self.records(message, subject, caller))) for subject in subjects)
            yield {"kind": f"{action}_records", "record": record, "other": other}
            return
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
            ids = (self._record(message, subject, system, known[system], numbers, "PID") for system in allowed)
            return {record: known[record.system] for record in ids}
        if not known:
            raise UnknownAuthorityError(numbers[0])
        problem, place = "this sender may not write for that assigning authority", ("PID", 1, 3, numbers[0].place, 4)
        raise Hl7Error(Code.UNKNOWN_KEY_IDENTIFIER, problem, *place, rejects=True)

    def local_id(self, system: str, number: Number) -> str:
        """For a query, which has the number alone. Where the mapping reads other fields, the number is the local id."""
        source = self._sources.get(system)
        return (source and source.id_reads <= {ID, AUTHORITY} and source.local_id(number)) or number.value

    def _record(
        self, message: Message, subject: Subject, system: str, number: Number, numbers: list[Number], segment: str
    ) -> RecordId:
        local_id: str | None = number.value
        if source := self._sources.get(system):
            local_id = source.local_id(number, lambda: source.row(message, subject, number, numbers))
        if not local_id:
            raise Hl7Error(Code.REQUIRED_FIELD_MISSING, f"{segment} has nothing for the mapping's id", segment, 1)
        return RecordId(system=system, local_id=local_id)

    def _merges(self, message: Message, subject: Subject, survivors: dict[RecordId, Number]) -> Iterator[Change]:
        """The survivor is written first, since it may be new. It then starts from the retired record's values."""
        priors = prior_numbers(subject, next(iter(survivors.values())), self.authorities.system)
        pairs = {
            survivor: [
                self._record(message, subject.prior, survivor.system, prior, priors, "MRG").local_id
                for prior in priors
                if self.authorities.system(prior) == survivor.system
            ]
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
        if source := self._sources.get(record.system):
            cell = cells_of(row := source.row(message, subject, records[record], records.values()))
            read = {column: cell(column) or cell(column.partition("[")[0]) for column, _ in source.uses}
            stated = {target.partition(".")[0] for column, target in source.uses if read[column]}
            values = {n: None if text == NULL else text for n, text in row.items() if n.casefold() in source.wanted}
            how = {"source": source.mapping.name}
        else:
            values = read_patient(self._layout, patient_of(subject.pid, records.values())).values
            stated = stated_in(subject.pid, self._layout) | {name for name, value in values.items() if value}
            how = {"layout": "fields"}
        keeps = [name for name in self._names if name not in stated]
        return {"kind": "put", **dict(record), "values": values, "keeps": keeps, **how}
