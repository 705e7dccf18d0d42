"""FHIR Patients as the fields of an entity type: the one mapping for files, `/fhir` and HL7 v2."""
