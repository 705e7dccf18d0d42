"""The CapabilityStatement. It needs no token, so it says nothing of the hub's own settings."""

from datetime import UTC, datetime
from importlib.metadata import version

from mdm.api.fhir.formats import JSON, XML
from mdm.connectors.patients.resources import Json
from mdm.interfaces.fhir.criteria import PARAMETERS

_STARTED = datetime.now(UTC).isoformat(timespec="seconds")
_OPERATIONS = {
    "match": "http://hl7.org/fhir/OperationDefinition/Patient-match",
    "export": "http://hl7.org/fhir/uv/bulkdata/OperationDefinition/patient-export",
    "ihe-pix": "https://profiles.ihe.net/ITI/PIXm/OperationDefinition/IHE.PIXm.pix",
}


def capabilities(base: str) -> Json:
    patient = {
        "type": "Patient",
        "profile": "http://hl7.org/fhir/StructureDefinition/Patient",
        "documentation": "A Patient is an entity of the index: its id is the EUID, and it has the golden values. "
        "Only a record can be deleted, by its identifier.",
        "interaction": [
            {"code": interaction} for interaction in ("read", "vread", "search-type", "create", "update", "delete")
        ],
        "versioning": "versioned-update",
        "readHistory": False,
        "updateCreate": False,
        "conditionalCreate": True,
        "conditionalRead": "not-supported",
        "conditionalUpdate": True,
        "conditionalDelete": "single",
        "searchParam": [{"name": name, "type": kind} for name, kind in PARAMETERS.items()],
        "operation": [{"name": name, "definition": definition} for name, definition in _OPERATIONS.items()],
    }
    bundles = [{"code": "transaction"}, {"code": "batch"}]
    security = {"cors": False, "description": "Send `Authorization: Bearer TOKEN`. `mdm token create` makes one."}
    return {
        "resourceType": "CapabilityStatement",
        "name": "MasterPatientIndex",
        "status": "active",
        "date": _STARTED,
        "kind": "instance",
        "software": {"name": "open-mdm", "version": version("open-mdm")},
        "implementation": {"description": "Master patient index", "url": base},
        "fhirVersion": "4.0.1",
        "format": [JSON, XML, "json", "xml"],
        "rest": [{"mode": "server", "security": security, "resource": [patient], "interaction": bundles}],
    }
