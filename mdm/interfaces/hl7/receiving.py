"""Answers one HL7 message. A write is acknowledged once it is committed, or on disk in the held queue."""

import logging
from collections.abc import Sequence
from contextlib import suppress

from mdm.connectors.hl7.events import action_of, record_numbers
from mdm.connectors.hl7.message import Code, Hl7Error, Message, parse, parse_header
from mdm.connectors.hl7.pid import patient_of
from mdm.interfaces.fhir.patients import Patients, patient_type
from mdm.interfaces.hl7.changes import Change, UnknownAuthorityError
from mdm.interfaces.hl7.feed import Arrival, Feed, digest_of
from mdm.interfaces.hl7.new_systems import add_system
from mdm.interfaces.hl7.querying import answer_query
from mdm.interfaces.hl7.replies import reply
from mdm.interfaces.master_index import MasterIndex
from mdm.interfaces.opened_hub import OpenedHub
from mdm.model.access import Caller, ForbiddenError, Permission, Role
from mdm.model.config import HubConfig
from mdm.services.failures import describe
from mdm.services.live import block_list
from mdm.services.live.commands import COMMAND, Put
from mdm.services.load_state import read_state
from mdm.services.queue.dead_letters import WHOLE_MESSAGE
from mdm.services.queue.replaying import Replayer
from mdm.services.queue.storage import REFUSAL, append
from mdm.store.inbound import count_copies, stored_copies

_VERSIONS = tuple(f"2.{minor}" for minor in range(1, 10))
_CODES = {"not_found": Code.UNKNOWN_KEY_IDENTIFIER, "conflict": Code.DUPLICATE_KEY_IDENTIFIER}

_log = logging.getLogger(__name__)


class Receiver:
    """Safe to share between threads."""

    def __init__(self, master: MasterIndex) -> None:
        self._master, self._feed = master, Feed(master)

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
            return answer_query(Patients(self._master, caller), self._feed.translator(opened), message)
        if not (action := action_of(message)):
            return reply(message)
        caller.require(Permission.WRITE)
        try:
            refused, warnings = self._feed.write(Arrival(message, action, caller))
        except Hl7Error as error:
            if action == "update" and error.place[:3] == ("PID", 1, 3):  # A visit of somebody else's patient.
                return reply(message)
            raise
        if not refused:
            return reply(message, warnings=warnings)
        letters = [(change, "; ".join(outcome.reasons)) for change, outcome in refused]
        self._keep(digest_of(opened, "refused", message, caller), caller, letters)
        first = refused[0][1]
        code = _CODES.get(first.refusal or "", Code.APPLICATION_INTERNAL_ERROR)
        if first.refusal == "rejected" and block_list.REFUSAL not in first.reasons:
            code = Code.DATA_TYPE_ERROR
        place = ("PID", 1, 3) if code in _CODES.values() else ("PID", 1)
        return reply(message, Hl7Error(code, "; ".join(first.reasons), *place))

    def _keep_unreadable(self, data: bytes, message: Message | None, caller: Caller, error: Hl7Error) -> None:
        """Under its record's name, if that can be told, so that an erasure finds it."""
        text = data.decode(message.header.encoding.codec if message else "utf-8", "backslashreplace").replace("\0", "")
        change: Change = {"kind": "put", "system": "", "local_id": "", "values": {WHOLE_MESSAGE: text}}
        with suppress(Hl7Error):
            authorities = self._feed.translator(self._master.opened).authorities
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


def _adopts(opened: OpenedHub, message: Message, unknown: UnknownAuthorityError) -> bool:
    """Makes a system of the authority under which a patient is registered, on a hub that lists none."""
    if opened.hub.config.hl7.authorities or action_of(message) != "register":
        return False
    patient_of(message.required("PID"), [unknown.number])  # A bad message adds nothing.
    if opened.is_empty() and (opened.queue.state().held or read_state(opened.hub).signed_off):
        return False  # An edit of the settings would end the load.
    return add_system(opened.hub, unknown.number)
