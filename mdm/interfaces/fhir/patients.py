"""Entities as Patients, for one caller: every one that leaves here has been masked and audited."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime

from mdm.connectors.patients.errors import FhirError
from mdm.connectors.patients.resources import SUBSETTED, Json, element
from mdm.interfaces.fhir.domains import euid_of, resource_id
from mdm.interfaces.fhir.layout import PatientLayout
from mdm.interfaces.fhir.to_patient import demographics, extensions, identifiers
from mdm.interfaces.master_index import MasterIndex
from mdm.model.access import Caller
from mdm.services.access.masks import MASK
from mdm.services.live.commands import RecordId
from mdm.services.live.entities import present
from mdm.services.live.errors import NotFoundError
from mdm.services.live.views import EntityView, RecordView
from mdm.store import history_queries
from mdm.store.live_queries import ENTITIES_BY_SURVIVOR, fetch

_LABELS = "http://terminology.hl7.org/CodeSystem/v3-ObservationValue"


def patient_type(master: MasterIndex) -> str:
    config = master.hub.config
    if name := config.fhir.patient_type(config.entity_types):
        return name
    raise FhirError(404, "not-supported", "This hub holds no people. If it does, name their type as fhir.entity_type.")


def reference(euid: str) -> Json:
    return {"reference": f"Patient/{resource_id(euid)}"}


def with_identifiers_of(patient: Json, domains: Collection[str]) -> Json:
    kept = [identifier for identifier in patient["identifier"] if identifier["system"] in domains]
    meta = patient.get("meta", {}) | {"tag": [{"system": _LABELS, "code": SUBSETTED}]}
    in_order = dict.fromkeys(("resourceType", "id", "meta")) | patient
    return element(**in_order | {"meta": meta, "identifier": kept})


def _meta(version: int, changed_at: datetime | None) -> Json:
    return element(versionId=str(version), lastUpdated=changed_at and changed_at.isoformat(timespec="milliseconds"))


class Patients:
    """Make one for each request."""

    def __init__(self, master: MasterIndex, caller: Caller) -> None:
        self.master, self.caller, self.entity_type = master, caller, patient_type(master)
        self.index, self.live = master.of(self.entity_type, caller), master.live
        self.layout = PatientLayout(master.hub.config, self.live.rules(self.entity_type))
        self.domains = self.layout.domains
        self.mask = master.access.mask(caller, self.entity_type)

    def read(self, patient_id: str) -> Json:
        self.entity(patient_id)
        for patient in self.show("view", [euid_of(patient_id)]).values():
            return patient
        raise FhirError(410, "deleted", "That Patient has just been deleted.")

    def entity(self, patient_id: str) -> EntityView:
        """Not masked. A retired EUID leads to its survivor."""
        with self.live.reader(self.entity_type) as reader:
            reader.entity(euid := euid_of(patient_id))
            for view in present(reader, [euid]).values():
                return view
        raise FhirError(410, "deleted", "All of that Patient's records have been deleted.")

    def meta(self, euid: str) -> Json:
        """The version alone, which shows nothing and so is not audited."""
        version = self.entity(resource_id(euid)).version
        with self.live.database.reading() as connection:
            times = [row.committed_at for row in history_queries.transactions(connection, {version})]
        return _meta(version, next(iter(times), None))

    def record(self, name: RecordId | None) -> RecordView | None:
        """Not masked."""
        try:
            return self.index.record(name.system, name.local_id) if name else None
        except NotFoundError:
            return None

    def show(self, action: str, euids: Sequence[str]) -> dict[str, Json]:
        """By EUID, in the order given."""
        with self.live.reader(self.entity_type) as reader:
            views = present(reader, euids)
            versions = history_queries.transactions(reader.connection, {view.version for view in views.values()})
            numbers = {entity.entity_id: entity.euid for entity in reader.entities.values() if entity.euid in views}
            replaced: dict[str, list[str]] = defaultdict(list)
            while numbers:
                rows = sorted(fetch(reader.connection, ENTITIES_BY_SURVIVOR, numbers))
                numbers = {row.entity_id: numbers[row.survivor_id] for row in rows}
                for row in rows:
                    replaced[numbers[row.entity_id]].append(row.euid)
        times = {row.transaction_id: row.committed_at for row in versions}
        living = {euid: view for euid, view in views.items() if view.euid == euid}
        shown = self.master.access.show(self.caller, action, self.entity_type, living, views)
        return {
            euid: self._patient(shown[euid], times.get(shown[euid].version), replaced[euid])
            if euid in shown
            else self._merged(euid, views[euid].euid)
            for euid in euids
            if euid in views
        }

    def details(self, view: EntityView) -> Json:
        origins = {(record.system, record.local_id) for origin in view.origins.values() for record in origin.records}
        records = sorted(view.records, key=lambda record: (record.system, record.local_id) not in origins)
        return demographics(self.layout, view.golden, records)

    def _patient(self, view: EntityView, changed_at: datetime | None, replaced: Collection[str]) -> Json:
        records = [record for record in view.records if record.status == view.status]
        redacted = {"system": _LABELS, "code": "REDACTED"}
        return element(
            resourceType="Patient",
            id=resource_id(view.euid),
            meta=element(**_meta(view.version, changed_at), security=[MASK in str(view.golden) and redacted]),
            extension=extensions(self.layout, view.golden),
            identifier=[
                {"use": "official", "system": self.domains.euid, "value": view.euid},
                *(self.domains.identifier(record.system, record.local_id) for record in records),
                *identifiers(self.layout, view.golden),
            ],
            active=view.status == "active",
            **self.details(view),
            link=[{"other": reference(euid), "type": "replaces"} for euid in replaced],
        )

    def _merged(self, euid: str, survivor: str) -> Json:
        return element(
            resourceType="Patient",
            id=resource_id(euid),
            identifier=[{"use": "old", "system": self.domains.euid, "value": euid}],
            active=False,
            link=[{"other": reference(survivor), "type": "replaced-by"}],
        )
