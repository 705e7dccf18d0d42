"""A Patient as a row of the HL7 and FHIR readers."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import polars as pl

from mdm.connectors.patients.from_patient import read_patient
from mdm.connectors.patients.resources import Patient
from mdm.connectors.patients.slots import PatientSlots, slots_of
from mdm.connectors.table import trimmed
from mdm.model.config import HubConfig
from mdm.model.nesting import flatten
from mdm.model.patient import PATIENT
from mdm.model.rows import POSITION
from mdm.standardize import Conventions, Standardizer

Row = dict[str, str | None]

LISTS = frozenset(PATIENT["children"])
COLUMNS: list[str] = [*PATIENT["fields"], *PATIENT["children"]]


@cache
def usual_slots() -> PatientSlots:
    config = HubConfig.model_validate({"entity_types": {"person": PATIENT}})
    return PatientSlots(slots_of(config.entity_types["person"]), Standardizer(config, Conventions()), {})


def patient_row(patient: Patient) -> Row:
    """The identifiers that have no column of their own are in the list `identifiers`."""
    slots = usual_slots()
    values = read_patient(slots, patient).values
    values["identifiers"] = [
        {"type": next(iter(identifier.types), None), "issuer": identifier.system, "value": identifier.value}
        for identifier in patient.identifier
        if identifier.value and identifier.value != values.get(_column_of(slots.issuer_of(identifier)))
    ]
    return dict.fromkeys(COLUMNS) | flatten(values)


def frame_of(rows: Sequence[dict[str, Any]], columns: Sequence[str]) -> pl.DataFrame:
    """Each row has its `POSITION`."""
    return trimmed(pl.DataFrame(rows, {**dict.fromkeys(columns, pl.String), POSITION: pl.Int64}))


@cache
def _column_of(issuer: str | None) -> str:
    return next((slot.names[0] for slot in usual_slots().of("identifier") if slot.attribute.name == issuer), "")
