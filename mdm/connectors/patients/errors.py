"""Refusals for which FHIR or IHE lays down the status and the type of issue."""

from mdm.model.errors import MdmError


class FhirError(MdmError):
    def __init__(self, status: int, issue: str, diagnostics: str) -> None:
        super().__init__(diagnostics)
        self.status, self.issue = status, issue
