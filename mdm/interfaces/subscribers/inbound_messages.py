"""An inbound message as queued writes. What cannot be one is queued too, to become a dead letter."""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, ValidationError
from pydantic_core import from_json, to_json

from mdm.model.config import HubConfig
from mdm.model.nesting import is_deeper
from mdm.services.access.masks import MASK
from mdm.services.live import block_list
from mdm.services.live.commands import COMMAND, Put
from mdm.services.queue.storage import REFUSAL, Stored

LARGEST_MESSAGE, DEEPEST = 32 << 20, 16

_NO_NUL = r"^[^\x00]*$"
_Name = Annotated[str, Field(min_length=1, max_length=1000, pattern=_NO_NUL, coerce_numbers_to_str=True)]


class _Change(BaseModel, extra="forbid"):
    kind: Literal["put", "delete", "deactivate", "reactivate"] = "put"
    system: _Name
    local_id: _Name
    values: dict[str, Any] | None = None
    updated_at: datetime | None = None
    reason: Annotated[str, Field(max_length=2000, pattern=_NO_NUL)] | None = None


class InboundParser:
    def __init__(self, config: HubConfig, name: str, bar: block_list.Bar) -> None:
        settings = config.inbound[name]
        self._system, self._bar = settings.system, bar
        self._sender = {"entity_type": settings.entity_type or next(iter(config.entity_types)), "actor": f"amqp:{name}"}

    def commands(self, body: bytes) -> list[Stored]:
        """A message is one change, a list of them, or `{"changes": [...]}`."""
        text = body.decode("utf-8-sig", "backslashreplace")
        if len(body) > LARGEST_MESSAGE:
            return [self._unreadable(text, f"The message is larger than the limit of {LARGEST_MESSAGE >> 20} MiB.")]
        try:
            parsed = from_json(body.removeprefix(b"\xef\xbb\xbf"), allow_inf_nan=False)
        except ValueError as error:
            return [self._unreadable(text, f"The message is not JSON in UTF-8: {error}.")]
        if is_deeper(parsed, DEEPEST):
            return [self._unreadable(text, f"The message is nested deeper than the limit of {DEEPEST} levels.")]
        if isinstance(parsed, dict) and list(parsed) == ["changes"]:
            parsed = parsed["changes"]
        return [self._command(item) for item in (parsed if isinstance(parsed, list) else [parsed])]

    def _command(self, given: Any) -> Stored:
        if not isinstance(given, dict):
            return self._unreadable(to_json(given).decode(), "A change must be a JSON object.")
        try:
            change = _Change.model_validate({"system": self._system} | given if self._system else given)
            if change.updated_at and not change.updated_at.tzinfo:
                change.updated_at = change.updated_at.replace(tzinfo=UTC)
            command = COMMAND.validate_python(
                {name: value for name, value in change if value is not None} | self._sender
            )
        except ValidationError as error:
            # An unknown member's name is the sender's own text, and is not repeated.
            problems = (
                f"{fault['loc'][-1]}: {fault['msg']}"
                if fault["loc"][-1] in _Change.model_fields
                else f"A change has no members but {', '.join(_Change.model_fields)}"
                for fault in error.errors()
            )
            return self._unreadable(to_json(given).decode(), f"{'; '.join(dict.fromkeys(problems))}.")
        stored = command.model_dump(mode="json")
        if any(self._bar.barred([command])):  # Its dead letter must not bring the person back.
            return stored | {"local_id": "", "values": {}, "reason": None, REFUSAL: block_list.REFUSAL}
        if self._system not in (None, change.system):
            return stored | {REFUSAL: f"This queue may change only the records of {self._system}."}
        if MASK in str(change.values):
            return stored | {REFUSAL: "A value is the mask that stands for a hidden one. Send the real value."}
        return stored

    def _unreadable(self, text: str, problem: str) -> Stored:
        kept = Put.model_validate(
            self._sender | {"system": self._system or "", "local_id": "", "values": {"message": text}}
        )
        return kept.model_dump(mode="json") | {REFUSAL: problem}
