"""Create and update. A Patient is an entity, and only records can be written, so each write finds its records."""

import re
from collections.abc import Container, Sequence
from dataclasses import dataclass, field, replace
from typing import Any
from uuid import uuid4

from mdm.connectors.patients.errors import FhirError
from mdm.connectors.patients.from_patient import read_patient
from mdm.connectors.patients.resources import SUBSETTED, Json, Patient, Reference
from mdm.interfaces.entity_index import or_raise
from mdm.interfaces.fhir.criteria import split, token
from mdm.interfaces.fhir.domains import euid_of, resource_id
from mdm.interfaces.fhir.editing import edited
from mdm.interfaces.fhir.patients import Patients
from mdm.interfaces.fhir.searching import PatientSearch, Query
from mdm.interfaces.fhir.to_patient import demographics, extensions, identifiers
from mdm.model.access import ForbiddenError
from mdm.services.live.commands import RecordId
from mdm.services.live.errors import NotFoundError, StaleError
from mdm.services.live.outcomes import Outcome
from mdm.services.live.rules import UNSTORED
from mdm.services.live.views import EntityView, RecordView
from mdm.services.queue.admission import Answer
from mdm.stewardship.review.approval import refuse_unapproved

_REASON, _DELETED = "Sent as a FHIR Patient", "Deleted through FHIR"

Change = dict[str, Any]


@dataclass
class Written:
    euid: str | None
    answers: list[Answer] = field(default_factory=list)
    record: RecordId | None = None
    is_new: bool = False
    warnings: list[str] = field(default_factory=list)

    def answered(self, answers: list[Answer]) -> "Written":
        """Raises unless each of its changes was taken."""
        or_raise(answers[0])
        outcomes = [answer for answer in answers if isinstance(answer, Outcome)]
        if refused := [reason for outcome in outcomes for reason in outcome.reasons]:
            raise FhirError(422, "business-rule", f"Only some of the records were changed: {'; '.join(refused)}")
        if any(outcome.outcome == "outdated" for outcome in outcomes):
            raise FhirError(409, "conflict", "The index holds a newer version of the record.")
        warnings = dict.fromkeys(warning for outcome in outcomes for warning in outcome.warnings)
        return replace(self, euid=answers[-1].euid, answers=answers, warnings=[*self.warnings, *warnings])


def named_by(patients: Patients, query: Query) -> RecordId | None:
    """The record, if the condition is one local id and no more."""
    by_identifier = len(query) == 1 and query[0][0] == "identifier" and len(split(query[0][1], ",")) == 1
    return patients.domains.record(*token(query[0][1])) if by_identifier else None


def version_in(tag: str) -> int | None:
    """That of an If-Match."""
    if tag == "*":
        return None
    if found := re.fullmatch(r'(?:W/)?"?([0-9]{1,18})"?', tag):
        return int(found[1])
    raise FhirError(400, "value", 'If-Match takes the ETag as it came, such as W/"3".')


def delete_where(patients: Patients, query: Query, plan: list[Change] | None = None) -> Written:
    """Deletes a record, and not its Patient, whose other records are other systems'. One that is gone is no fault."""
    if not (name := named_by(patients, query)):
        raise FhirError(400, "not-supported", "Only a record can be deleted: Patient?identifier=SYSTEM|LOCAL_ID.")
    if plan is not None:
        patients.caller.require_system(name.system)
        plan += [{"kind": "delete", **dict(name), "reason": _DELETED}] if patients.record(name) else []
        return Written(None)
    try:
        return Written(None, [patients.index.delete(name.system, name.local_id, reason=_DELETED)])
    except NotFoundError:
        return Written(None)


class PatientWriter:
    """For one Patient that was sent. With a `plan`, its changes are added to that, for the caller to commit."""

    def __init__(self, patients: Patients, sent: Patient, plan: list[Change] | None = None) -> None:
        self._plan = plan
        self._patients, self._sent, self._domains = patients, sent, patients.domains
        self._reading = read_patient(patients.layout, sent)
        if any(tag.code == SUBSETTED for tag in sent.meta.tag):
            raise FhirError(422, "business-rule", "The Patient is SUBSETTED, so a write would lose the rest. Read it.")

    def create(self, unless: Query = ()) -> Written:
        if unless and (euid := self._only(unless)):
            return Written(euid)
        name = self._new_name()
        if stored := self._patients.record(name):
            if self._values(stored) != stored.values:
                raise FhirError(409, "duplicate", "That identifier has a record already. Use PUT Patient?identifier=.")
            return Written(stored.euid, record=name)
        return self._write_record(name, None)

    def update_where(self, query: Query, version: int | None) -> Written:
        """By one local id, it replaces that record. By anything else, it updates the Patient that is found."""
        if name := named_by(self._patients, query):
            stored = self._patients.record(name)
            self._check_version(stored.euid if stored else None, version)
            return self._write_record(name, stored, version)
        if not (euid := self._only(query)):
            self._check_version(None, version)
            if self._sent.id:
                raise FhirError(400, "not-supported", "No Patient was found, and only the hub issues ids. Send none.")
            return self.create()
        if self._sent.id and euid_of(self._sent.id) != euid:
            raise FhirError(400, "invalid", "The body's id is not that of the Patient that was found.")
        return self.update(resource_id(euid), version)

    def update(self, patient_id: str, version: int | None) -> Written:
        """Makes the edit in each record that the Patient names and the caller may change."""
        patients = self._patients
        entity = self._existing(patient_id)
        if entity.euid != euid_of(patient_id):
            raise FhirError(409, "conflict", f"That Patient has been merged. Update Patient/{entity.euid}.")
        self._check_version(entity.euid, version)
        seen = {entity.euid: version} if version is not None else None
        if other := self._replacement():
            if not (other.reference or "").rpartition("/")[0].endswith("Patient"):
                raise FhirError(422, "required", "Name the Patient that replaces this one as Patient/ID.")
            survivor = euid_of((other.reference or "").rpartition("/")[2])
            return self._apply([{"kind": "merge", "euid": entity.euid, "other": survivor}], None, seen)
        held = {RecordId(system=record.system, local_id=record.local_id): record for record in entity.records}
        named = self._named(held)
        if named - held.keys():
            raise FhirError(
                422, "business-rule", "An identifier is not of this Patient's records. Add it with a create."
            )
        chosen = named or {name for name, record in held.items() if record.status == entity.status}
        if not (records := [held[name] for name in held if name in chosen and self._may_write(name)]):
            raise ForbiddenError(
                f"'{patients.caller.name}' may change none of those records. Add its own with a create."
            )
        masked = patients.mask.view(entity)
        shown = self._shown(masked.golden, patients.details(masked))
        # One local id and no EUID is a system's own view of its record, and no edit of the golden one.
        is_edit = len(named) != 1 or any(
            identifier.system == self._domains.euid for identifier in self._sent.identifier
        )
        changes = [
            c for record in records for c in self._changes(record, self._values(record, shown if is_edit else None))
        ]
        written = self._apply(changes, None, seen)
        written.euid = written.euid or entity.euid
        return written

    def _existing(self, patient_id: str) -> EntityView:
        try:
            return self._patients.entity(patient_id)
        except NotFoundError:
            patients = self._patients
            if (
                patients.live.rules(patients.entity_type).model.model_id == UNSTORED
                and patients.master.queue_state().held
            ):
                raise FhirError(
                    503, "transient", "The index is not loaded yet. PUT Patient?identifier= works."
                ) from None
            raise FhirError(405, "not-supported", "No Patient has that id, and only the hub issues ids.") from None

    def _write_record(self, name: RecordId, stored: RecordView | None, version: int | None = None) -> Written:
        self._patients.caller.require_system(name.system)
        seen = {stored.euid: version} if stored and stored.euid and version is not None else None
        if other := self._replacement(name.system):
            survivor = other.identifier and self._domains.record(other.identifier.system, other.identifier.value)
            if not survivor or survivor.system != name.system:
                raise FhirError(
                    422, "required", "Name the record that replaces this one by an identifier of its system."
                )
            if stored and stored.merged_into == survivor.local_id:
                return Written(stored.euid, record=name)
            merge = {"survivor": survivor.local_id, "by_source": self._patients.caller.merges_as_source(name.system)}
            return self._apply([{"kind": "merge_records", **dict(name), **merge}], name, seen)
        values = self._values(stored)
        if not any(values.values()):
            raise FhirError(422, "required", "The Patient has no detail that this hub keeps, such as a name.")
        # Sent even if nothing differs, since a change to the same record may be waiting in the queue.
        changes = [{"kind": "put", **dict(name), "values": values, "layout": "fields"}]
        written = self._apply(changes + self._status_changes(name, stored.status if stored else "active"), name, seen)
        written.is_new = stored is None
        return written

    def _values(self, stored: RecordView | None, shown: Json | None = None) -> dict[str, Any]:
        """`shown` is the Patient that the sender edited: by default, the record itself."""
        if stored is None:
            return self._reading.values
        layout, mask = self._patients.layout, self._patients.mask
        if shown is None:
            masked = mask.view(stored)
            shown = self._shown(masked.values, demographics(layout, masked.values, [masked]))
        before = read_patient(layout, Patient.model_validate(shown)).values
        return edited(layout, stored.values, before, self._reading.values, mask.hidden)

    def _shown(self, values: dict[str, Any], details: Json) -> Json:
        layout = self._patients.layout
        return {"extension": extensions(layout, values), "identifier": identifiers(layout, values), **details}

    def _changes(self, stored: RecordView, values: dict[str, Any]) -> list[Change]:
        name = RecordId(system=stored.system, local_id=stored.local_id)
        put = {"kind": "put", **dict(name), "values": values, "layout": "fields"}
        return [put, *self._status_changes(name, stored.status)]

    def _status_changes(self, name: RecordId, status: str) -> list[Change]:
        kind = {(False, "active"): "deactivate", (True, "inactive"): "reactivate"}
        active = self._sent.active
        return [{"kind": kind[active, status], **dict(name)}] if active is not None and (active, status) in kind else []

    def _apply(self, changes: Sequence[Change], record: RecordId | None, seen: dict[str, int] | None) -> Written:
        """The first goes alone, so that nothing is written if it is refused."""
        index, unkept = self._patients.index, [*self._reading.unkept, *self._unkept_identifiers(record)]
        warnings = [f"Not kept, as the hub has no field for it: {', '.join(unkept)}."] if unkept else []
        written = Written(None, [], record, warnings=warnings)
        if self._plan is not None:
            self._plan += [
                change | {"reason": _REASON, "seen": None if n else seen} for n, change in enumerate(changes)
            ]
            return written
        answers = [index.do(**changes[0], reason=_REASON, seen=seen)]
        answers += index.batch(change | {"reason": _REASON} for change in changes[1:]) if changes[1:] else []
        return written.answered(answers)

    def _unkept_identifiers(self, record: RecordId | None) -> list[str]:
        return [
            f"identifier[{place}]"
            for place, identifier in enumerate(self._sent.identifier)
            if identifier.system != self._domains.euid and not self._patients.layout.issuer_of(identifier)
            if (name := self._domains.record(identifier.system, identifier.value)) is None
            or (name != record and not self._patients.record(name))
        ]

    def _named(self, held: Container[RecordId] = ()) -> set[RecordId]:
        """A local id is never masked, so an unknown domain's identifier counts only if it says that it is one."""
        return {
            name
            for identifier in self._sent.identifier
            if (name := self._domains.record(identifier.system, identifier.value))
            if name in held
            or (not identifier.is_past and (self._domains.system(identifier.system) or identifier.is_record_number))
        }

    def _new_name(self) -> RecordId:
        named = self._named()
        named = {record for record in named if record.system != self._domains.own_system} or named
        writable = list(filter(self._may_write, named))
        if len(writable) > 1:
            raise FhirError(422, "business-rule", "A create makes one record. Give the identifier of only one system.")
        for name in writable or named:
            self._patients.caller.require_system(name.system)
            return name
        if (system := self._domains.own_system) and self._may_write(
            name := RecordId(system=system, local_id=str(uuid4()))
        ):
            return name
        uris = [
            uri for name, uri in self._domains.of_system.items() if self._may_write(RecordId(system=name, local_id=""))
        ]
        raise FhirError(
            422, "required", f"Give an identifier with the local id, whose system is one of: {', '.join(uris)}."
        )

    def _may_write(self, name: RecordId) -> bool:
        systems = self._patients.caller.systems
        return not systems or name.system in systems

    def _only(self, query: Query) -> str | None:
        if not query:
            raise FhirError(400, "required", "Say which Patient, as in Patient?identifier=SYSTEM|VALUE.")
        found = PatientSearch(self._patients).page(query, count=1)
        if found.total > 1:
            raise FhirError(412, "multiple-matches", "Several Patients meet the condition.")
        return next(iter(found.euids), None)

    def _check_version(self, euid: str | None, version: int | None) -> None:
        if version is not None and (euid is None or self._patients.index.entity(euid).version != version):
            raise StaleError("The Patient has changed since it was read. Read it again.")

    def _replacement(self, system: str = "") -> Reference | None:
        """A merge is a steward's decision, unless it is of two records of the caller's own `system`."""
        for link in (link for link in self._sent.link if link.type == "replaced-by"):
            patients = self._patients
            patients.caller.merges_as_source(system)
            settings = patients.master.hub.config.entity_types[patients.entity_type].stewardship
            refuse_unapproved(settings, patients.caller, "merge")  # Before the rest of the Patient is written.
            return link.other
        return None
