"""Answers one HL7 message. A write is acknowledged once it is committed, or on disk in the held queue."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache

from mdm.connectors.hl7.events import action_of, record_numbers
from mdm.connectors.hl7.message import Code, Hl7Error, Message, parse, parse_header
from mdm.connectors.hl7.pid import patient_of
from mdm.interfaces.entity_index import EntityIndex
from mdm.interfaces.fhir.patients import Patients, patient_type
from mdm.interfaces.hl7.changes import Change, Translator, UnknownAuthorityError
from mdm.interfaces.hl7.new_systems import add_system
from mdm.interfaces.hl7.querying import answer_query
from mdm.interfaces.hl7.replies import reply
from mdm.interfaces.master_index import MasterIndex
from mdm.interfaces.opened_hub import OpenedHub
from mdm.model.access import Caller, ForbiddenError, Permission, Role
from mdm.model.config import HubConfig
from mdm.services.batching import Gatherer
from mdm.services.failures import describe
from mdm.services.live import block_list
from mdm.services.live.commands import COMMAND, Put
from mdm.services.live.outcomes import Outcome
from mdm.services.live.rules import Rules
from mdm.services.load_state import read_state
from mdm.services.queue.admission import Answer
from mdm.services.queue.replaying import Replayer
from mdm.services.queue.storage import REFUSAL, append
from mdm.store.inbound import count_copies, stored_copies

_VERSIONS = tuple(f"2.{minor}" for minor in range(1, 10))
_CODES = {"not_found": Code.UNKNOWN_KEY_IDENTIFIER, "conflict": Code.DUPLICATE_KEY_IDENTIFIER}
_WARNINGS = {
    "held": "the update looks like another person, and waits for a steward",
    "outdated": "the index holds a newer version of the record",
}

_log = logging.getLogger(__name__)


class Receiver:
    """Safe to share between threads."""

    def __init__(self, master: MasterIndex) -> None:
        self._master = master
        self._remember = Gatherer[str, None](self._remember_all)

    def answer(self, data: bytes, sender: str | None, address: str | None, fault: Hl7Error | None = None) -> bytes:
        """`sender` is the name in the client's certificate, or None on a port that needs none."""
        message = None
        try:
            with suppress(Hl7Error):
                message = parse_header(data)
            opened = self._master.opened
            caller = self._caller(opened.hub.config, message, sender, address)
            try:
                if fault:
                    raise fault
                message = parse(data)
                try:
                    return self._answer(opened, message, caller)
                except UnknownAuthorityError as unknown:
                    if sender is not None or not _adopts(opened, message, unknown):
                        raise
                opened = self._master.opened
                return self._answer(opened, message, self._caller(opened.hub.config, message, sender, address))
            except Hl7Error as error:
                if not message or message.type not in ("QBP", "QCN", "QRY"):
                    self._keep_unreadable(data, message, caller, error)
                return reply(message, error)
        except ForbiddenError as error:
            return reply(message, Hl7Error(Code.APPLICATION_INTERNAL_ERROR, str(error), rejects=True))
        except Exception as error:
            _log.error("An HL7 message was turned away: %s", describe(error))
            problem = "the hub cannot take the message for now. Send it again"
            return reply(message, Hl7Error(Code.APPLICATION_INTERNAL_ERROR, problem, rejects=True))

    def _caller(self, config: HubConfig, message: Message | None, sender: str | None, address: str | None) -> Caller:
        if sender is None:
            name = "".join(filter(str.isprintable, message.header(3)))[:60] if message else ""
            return Caller(f"hl7:{name}", Role.WRITER, (*config.systems,), "hl7", address, config.access.grants)
        if not (known := config.hl7.senders.get(sender)):
            raise ForbiddenError("The name in this certificate is not among hl7.senders.")
        return Caller(f"hl7:{sender}", known.role, (*known.systems,), "hl7", address, config.access.grants)

    def _answer(self, opened: OpenedHub, message: Message, caller: Caller) -> bytes:
        if message.header(12)[:3] not in _VERSIONS:
            raise Hl7Error(Code.UNSUPPORTED_VERSION_ID, "MSH-12 is no version 2", "MSH", 1, 12, rejects=True)
        if len(list(message.named("MSH"))) > 1:
            raise Hl7Error(Code.SEGMENT_SEQUENCE_ERROR, "send each message by itself", "MSH", 2, rejects=True)
        if message.type == "QCN":  # A continuation holds nothing here, so there is nothing to cancel.
            return reply(message)
        if message.type in ("QBP", "QRY"):
            caller.require(Permission.READ)
            return answer_query(Patients(self._master, caller), self._translator(opened), message)
        if not (action := action_of(message)):
            return reply(message)
        caller.require(Permission.WRITE)
        digest = _digest(opened, "applied", message, caller)
        with opened.queue.database.glancing() as connection:
            if stored_copies(connection, [digest]):
                return reply(message)
        translator = self._translator(opened)
        try:
            changes = list(translator.changes(message, action, caller))
        except Hl7Error as error:
            if action == "update" and error.place[:3] == ("PID", 1, 3):  # A visit of somebody else's patient.
                return reply(message)
            raise
        return self._write(self._master.of(translator.entity_type, caller), message, changes, digest)

    def _write(self, index: EntityIndex, message: Message, changes: list[Change], digest: str) -> bytes:
        changes = [change | {"reason": f"HL7 {message.event[:3]}"} for change in changes]
        answers: Sequence[Answer]
        try:
            answers = index.batch(changes)
        except ForbiddenError as error:  # It needs a second approver, who can send its dead letters again.
            answers = [Outcome(outcome="refused", refusal="vetoed", reasons=[str(error)])] * len(changes)
        refused, warnings = list[tuple[Change, Outcome]](), list[str]()
        for change, answer in zip(changes, answers, strict=True):
            if not isinstance(answer, Outcome):
                continue
            if answer.refusal == "not_found" and change["kind"] == "merge_records" and not refused:
                warnings.append("MRG-1 names no record, so only PID-3's was written")
            elif answer.refusal:
                refused.append((change, answer))
            warnings += [*answer.warnings, *filter(None, [_WARNINGS.get(answer.outcome)])]
        if not refused:
            self._remember(digest)
            return reply(message, warnings=list(dict.fromkeys(warnings)))
        digest = _digest(self._master.opened, "refused", message, index.caller)
        self._keep(digest, index.caller, [(c, "; ".join(a.reasons)) for c, a in refused])
        first = refused[0][1]
        code = _CODES.get(first.refusal or "", Code.APPLICATION_INTERNAL_ERROR)
        if first.refusal == "rejected" and block_list.REFUSAL not in first.reasons:
            code = Code.DATA_TYPE_ERROR
        place = ("PID", 1, 3) if code in _CODES.values() else ("PID", 1)
        return reply(message, Hl7Error(code, "; ".join(first.reasons), *place))

    def _keep_unreadable(self, data: bytes, message: Message | None, caller: Caller, error: Hl7Error) -> None:
        """Under its record's name, if that can be told, so that an erasure finds it."""
        text = data.decode(message.header.encoding.codec if message else "utf-8", "backslashreplace").replace("\0", "")
        change: Change = {"kind": "put", "system": "", "local_id": "", "values": {"message": text}}
        with suppress(Hl7Error):
            authorities = self._translator(self._master.opened).authorities
            for number in record_numbers(message, message.required("PID"), authorities.system)[:1] if message else ():
                change |= {"system": authorities.system(number) or "", "local_id": number.value}
        digest = self._master.access.key.sign("hl7 unreadable", f"{caller.name}\n{text}")
        self._keep(digest, caller, [(change, f"{str(error)[:1].upper()}{str(error)[1:]}.")])

    def _keep(self, digest: str, caller: Caller, refused: Sequence[tuple[Change, str]]) -> None:
        """As dead letters, once however often the message comes."""
        opened, entity_type = self._master.opened, patient_type(self._master)
        opened.live.follow_ledger()
        letters = []
        for change, problem in refused:
            command = COMMAND.validate_python(change | {"entity_type": entity_type, "actor": caller.name})
            if isinstance(command, Put) and any(opened.live.bar.barred([command])):  # It must not bring them back.
                command, problem = command.model_copy(update={"local_id": "", "values": {}}), block_list.REFUSAL
            letters.append(command.model_dump(mode="json") | {REFUSAL: problem})
        opened.queue.state()
        with opened.queue.locked() as (connection, state):
            opened.must_be_current()
            if not stored_copies(connection, [digest]):
                append(connection, state, letters)
                count_copies(connection, {digest: 1})
        if not state.held:
            Replayer(opened.queue, lambda: opened.live).run(reopen=False)

    def _translator(self, opened: OpenedHub) -> Translator:
        with opened.live.database.glancing() as connection:
            rules = opened.live.rules(_patient_type(opened) or patient_type(self._master), connection)
        return _translator(opened, rules)

    def _remember_all(self, digests: list[str]) -> list[None]:
        """After the commit. A message that comes again before this does so at once, and finds its own values.

        Senders repeat only what has no ACK, so this need not wait for the disk a second time.
        """
        with self._master.opened.queue.database.writing(flushed=False) as connection:
            count_copies(connection, dict.fromkeys(digests, 1))
        return [None] * len(digests)


def _adopts(opened: OpenedHub, message: Message, unknown: UnknownAuthorityError) -> bool:
    """Makes a system of the authority under which a patient is registered, on a hub that lists none."""
    if opened.hub.config.hl7.authorities or action_of(message) != "register":
        return False
    patient_of(message.required("PID"), [unknown.number])  # A bad message adds nothing.
    if opened.is_empty() and (opened.queue.state().held or read_state(opened.hub).signed_off):
        return False  # An edit of the settings would end the load.
    return add_system(opened.hub, unknown.number)


@lru_cache(maxsize=1)
def _patient_type(opened: OpenedHub) -> str | None:
    return opened.hub.config.fhir.patient_type(opened.hub.config.entity_types)


@lru_cache(maxsize=1)
def _translator(opened: OpenedHub, rules: Rules) -> Translator:
    return Translator(opened.hub.config, rules)


def _digest(opened: OpenedHub, fate: str, message: Message, caller: Caller) -> str:
    """Without MSH-7, which some senders set anew when they send a message again."""
    head, *rest = (segment.fields for segment in message.segments)
    return opened.access.key.sign(f"hl7 {fate}", repr([caller.name, head[:7], head[8:], rest]))
