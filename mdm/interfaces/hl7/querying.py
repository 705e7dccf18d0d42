"""IHE's PIX query (ITI-9) and demographics query (ITI-21). They search, mask and audit as FHIR's do."""

import re
from collections.abc import Iterator

from mdm.connectors.hl7.events import Number
from mdm.connectors.hl7.message import Code, Hl7Error, Message, Segment
from mdm.connectors.hl7.pid import SEXES
from mdm.connectors.patients.errors import FhirError
from mdm.connectors.patients.resources import Json
from mdm.interfaces.fhir.patients import Patients
from mdm.interfaces.fhir.searching import PatientSearch
from mdm.interfaces.hl7.changes import Translator
from mdm.interfaces.hl7.replies import reply, segment
from mdm.interfaces.hl7.to_pid import pid_of
from mdm.model.access import ForbiddenError

LARGEST_PAGE = 200

_RESPONSES = {"Q23": "RSP^K23^RSP_K23", "Q22": "RSP^K22^RSP_K21"}
_PARAMETERS = {
    "5": "family", "5.2": "given", "5.3": "given", "6": "mothersMaidenName", "7": "birthdate", "8": "gender",
    "11": "address", "11.2": "address", "11.3": "address-city", "11.4": "address-state", "11.5": "address-postalcode",
    "11.6": "address-country", "13": "phone", "13.4": "email", "13.12": "phone", "14": "phone",
}  # fmt: skip
_PSEUDONYM = "~^^^^^^S"
"""IHE's PID-5 for an answer that gives no name."""
_HELD = "the queue is held, so writes that wait in it are not shown"


def answer_query(patients: Patients, translator: Translator, message: Message) -> bytes:
    if message.type != "QBP":
        raise Hl7Error(Code.UNSUPPORTED_MESSAGE_TYPE, "queries are QBP^Q22 and QBP^Q23", "MSH", 1, 9, rejects=True)
    if message.event not in _RESPONSES:
        raise Hl7Error(Code.UNSUPPORTED_EVENT_CODE, "queries are QBP^Q22 and QBP^Q23", "MSH", 1, 9, rejects=True)
    qpd, query, error = message.required("QPD"), _Query(patients, translator), None
    try:
        counts, found = query.identifiers(qpd) if message.event == "Q23" else query.demographics(message, qpd)
    except Hl7Error as fault:
        counts, found, error = {}, [], fault
    except (FhirError, ForbiddenError) as fault:
        counts, found, error = {}, [], Hl7Error(Code.DATA_TYPE_ERROR, str(fault), "QPD", 1, 3)
    status = "AE" if error else "OK" if found else "NF"
    echo = "|".join(["QPD", *map(qpd.usual, range(1, len(qpd.fields)))])
    segments = [segment("QAK", {1: qpd.usual(2), 2: status} | counts), echo, *found]
    warnings = [_HELD] * patients.master.queue_state().held
    return reply(message, error, warnings=warnings, kind=_RESPONSES[message.event], segments=segments)


class _Query:
    """Each answer is QAK's further fields, and the segments that follow the query."""

    def __init__(self, patients: Patients, translator: Translator) -> None:
        self._patients, self._domains, self._authorities = patients, patients.domains, translator.authorities
        self._search, self._translator = PatientSearch(patients), translator

    def identifiers(self, qpd: Segment) -> tuple[dict[int, str], list[str]]:
        number = next(map(Number.of, qpd.items(3)), None)
        if not number or not number.value:
            raise Hl7Error(Code.REQUIRED_FIELD_MISSING, "QPD-3 has no identifier", "QPD", 1, 3)
        uri, wanted = self._uri(number, 3, 1, 4), self._wanted(qpd, 4)
        number = number._replace(value=self._local_id(number))
        for patient in self._patients.show("search", self._search.identified(uri, number.value)).values():
            pairs = [(identifier["system"], identifier["value"]) for identifier in patient["identifier"]]
            if patient["active"] and (uri, number.value) in pairs:
                others = self._listed(patient, wanted, but=(uri, number.value))
                return {}, [segment("PID", {3: "~".join(others), 5: _PSEUDONYM})] if others else []
        raise Hl7Error(Code.UNKNOWN_KEY_IDENTIFIER, "no patient has that identifier", "QPD", 1, 3, 1, 1)

    def demographics(self, message: Message, qpd: Segment) -> tuple[dict[int, str], list[str]]:
        """The continuation pointer says where to go on, and how many came before, so the hub keeps nothing."""
        criteria, wanted = list(self._criteria(qpd)), self._wanted(qpd, 8)
        if not criteria:
            raise Hl7Error(Code.REQUIRED_FIELD_MISSING, "QPD-3 has nothing to search for", "QPD", 1, 3)
        criteria += [("identifier", ",".join(f"{_literal(uri)}|" for uri in wanted))] * bool(wanted)
        size = next((rcp(2) for rcp in message.named("RCP")), "") or str(LARGEST_PAGE)
        pointer = next((dsc(1) for dsc in message.named("DSC")), "") or "0-0"
        if not re.fullmatch("[1-9][0-9]{0,8}", size):
            raise Hl7Error(Code.DATA_TYPE_ERROR, "RCP-2 is a number of records, such as 10^RD", "RCP", 1, 2)
        if not re.fullmatch("[0-9]{1,18}-[0-9]{1,18}", pointer):
            raise Hl7Error(Code.UNKNOWN_KEY_IDENTIFIER, "DSC-1 is no pointer that the hub gave", "DSC", 1, 1)
        after, before = map(int, pointer.split("-"))
        page = self._search.page([*criteria, ("active", "true")], after, min(int(size), LARGEST_PAGE))
        shown = self._patients.show("search", page.euids).values()
        found = [
            pid_of(number, self._listed(patient, wanted), patient, self._ssn(patient))
            for number, patient in enumerate(shown, 1)
        ]
        sent = before + len(found)
        counts = {3: qpd.usual(1), 4: str(page.total), 5: str(len(found)), 6: str(max(page.total - sent, 0))}
        return counts, found + [f"DSC|{page.next_after}-{sent}|I"] * bool(page.next_after)

    def _criteria(self, qpd: Segment) -> Iterator[tuple[str, str]]:
        identifier: dict[str, str] = {}
        for place, item in enumerate(qpd.items(3), 1):
            path, value = re.sub(r"(\.1)+$", "", item().upper().removeprefix("@PID.")), item(2)
            if not value.strip("*"):
                continue
            if path in ("3", "3.4", "3.4.2", "3.4.3", "3.5"):
                identifier[path] = value
            elif path == "19" and (uri := self._domains.of_issuer.get("ssn")):
                yield "identifier", f"{_literal(uri)}|{_literal(value)}"
            elif path == "7":
                yield "birthdate", "-".join(filter(None, (value[:4], value[4:6], value[6:8])))
            elif path == "8":
                yield "gender", SEXES.get(value.upper(), "unknown")
            elif path in _PARAMETERS:
                yield _PARAMETERS[path], _literal(value)
            else:  # To pass over it would give other people than were asked for.
                raise Hl7Error(Code.TABLE_VALUE_NOT_FOUND, "the hub cannot search by that field", "QPD", 1, 3, place)
        number = Number(identifier.get("3", ""), identifier.get("3.4", ""), identifier.get("3.4.2", ""), "")
        if number.value or number.authority:
            domain = f"{_literal(self._uri(number, 3))}|" if number.authority else ""
            yield "identifier", domain + _literal(number.value and self._local_id(number))

    def _local_id(self, number: Number) -> str:
        return self._translator.local_id(self._authorities.system(number) or "", number)

    def _wanted(self, qpd: Segment, field: int) -> list[str]:
        numbers = (Number.of(item, place) for place, item in enumerate(qpd.items(field), 1))
        return [self._uri(number, field, number.place) for number in numbers if number.authority]

    def _uri(self, number: Number, *place: int) -> str:
        if self._authorities.is_euid(number):
            return self._domains.euid
        if system := self._authorities.system(number):
            return self._domains.of_system[system]
        raise Hl7Error(Code.UNKNOWN_KEY_IDENTIFIER, "the hub knows no such assigning authority", "QPD", 1, *place)

    def _listed(self, patient: Json, wanted: list[str], but: tuple[str, str] | None = None) -> list[str]:
        """Record numbers, and then the EUID."""
        numbers, euids = [], []
        for uri, value in ((identifier["system"], identifier["value"]) for identifier in patient["identifier"]):
            if (uri, value) == but or (wanted and uri not in wanted):
                continue
            if uri == self._domains.euid:
                euids.append(self._authorities.euid(value))
            elif system := self._domains.system(uri):
                numbers.append(self._authorities.record_number(system, value))
        return numbers + euids

    def _ssn(self, patient: Json) -> str | None:
        uri = self._domains.of_issuer.get("ssn")
        present = (identifier for identifier in patient["identifier"] if identifier.get("use") != "old")
        return next((identifier["value"] for identifier in present if identifier["system"] == uri), None)


def _literal(text: str) -> str:
    return re.sub(r"([\\,|$])", r"\\\1", text)
