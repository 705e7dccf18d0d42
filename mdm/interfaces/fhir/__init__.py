"""The entities of a person hub as FHIR R4 Patients."""
