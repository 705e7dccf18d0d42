"""HL7 v2's encoding: segments, fields, repetitions, components and escapes."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from mdm.model.errors import MdmError

NULL = '""'
"""Says that a value is to be removed. An empty field says nothing."""
LARGEST_MESSAGE = 1 << 22

_CHARACTER_SETS = {
    **{f"8859/{part}": f"iso8859-{part}" for part in (2, 3, 4, 5, 6, 7, 8, 9, 15)},
    "8859/1": "cp1252",  # Windows' senders give its extra characters under that name.
    "UNICODE": "utf-8", "UNICODE UTF-8": "utf-8", "GB 18030-2000": "gb18030", "KS X 1001": "euc_kr", "BIG-5": "big5",
    "ISO IR14": "shift_jis", "ISO IR87": "iso2022_jp_ext", "ISO IR159": "iso2022_jp_ext",
}  # fmt: skip
_HEADER = re.compile(r"MSH([^\w\s])([^\w\s]{2,5}?)\1")
_ASCII = ("", "ASCII", "ISO IR6")


class Code(IntEnum):
    """HL7's table 0357."""

    MESSAGE_ACCEPTED = 0
    SEGMENT_SEQUENCE_ERROR = 100
    REQUIRED_FIELD_MISSING = 101
    DATA_TYPE_ERROR = 102
    TABLE_VALUE_NOT_FOUND = 103
    VALUE_TOO_LONG = 104
    UNSUPPORTED_MESSAGE_TYPE = 200
    UNSUPPORTED_EVENT_CODE = 201
    UNSUPPORTED_VERSION_ID = 203
    UNKNOWN_KEY_IDENTIFIER = 204
    DUPLICATE_KEY_IDENTIFIER = 205
    APPLICATION_INTERNAL_ERROR = 207


class Hl7Error(MdmError):
    """`place` is a segment, its number, and then the field, repetition and component. The text holds no value."""

    def __init__(self, code: Code, problem: str, *place: str | int, rejects: bool = False) -> None:
        super().__init__(problem)
        self.code, self.place = code, place
        self.rejects = rejects
        """The message was turned away (`AR`), and not found wrong in its content (`AE`)."""


class Encoding(NamedTuple):
    field: str = "|"
    component: str = "^"
    repetition: str = "~"
    escape: str = "\\"
    subcomponent: str = "&"
    codec: str = "utf-8"

    def unescaped(self, text: str) -> str:
        if self.escape not in text:
            return text
        marks = dict(zip("FSRET", self, strict=False)) | {"P": "#", "H": "", "N": "", ".br": " "}

        def meant(found: re.Match[str]) -> str:
            if found[1] in marks:
                return marks[found[1]]
            data = bytes.fromhex(found[1][1:])
            with suppress(UnicodeError):
                return data.decode(self.codec)
            return data.decode("latin-1")

        mark = re.escape(self.escape)
        return re.sub(rf"{mark}([FSRETPHN]|\.br|X(?:[0-9A-Fa-f]{{2}})+){mark}", meant, text).replace("\0", "")


USUAL = Encoding()
_ESCAPES = {ord(mark): f"\\{letter}\\" for mark, letter in zip(USUAL, "FSRET", strict=False)}
_ESCAPES |= {number: f"\\X{number:02X}\\" for number in range(32)}


def escaped(text: object) -> str:
    """For a message with the usual delimiters."""
    return "" if text is None else str(text).translate(_ESCAPES)


class Item(NamedTuple):
    """One repetition of a field."""

    components: list[str]
    encoding: Encoding

    def __call__(self, component: int = 1, subcomponent: int = 1) -> str:
        """Empty if it is absent or null."""
        if component > len(self.components) or not (whole := self.components[component - 1]):
            return ""
        parts = whole.split(self.encoding.subcomponent)
        text = parts[subcomponent - 1].strip() if subcomponent <= len(parts) else ""
        return "" if text == NULL else self.encoding.unescaped(text)

    def whole(self, component: int) -> str:
        """With its subcomponents, for text in which senders leave `&` unescaped."""
        text = "".join(self.components[component - 1 : component]).strip(f" {self.encoding.subcomponent}")
        return "" if text == NULL else self.encoding.unescaped(text)


@dataclass(frozen=True)
class Segment:
    fields: list[str]
    """By number. The first is the segment's name."""
    encoding: Encoding

    @property
    def name(self) -> str:
        return self.fields[0]

    def raw(self, field: int) -> str:
        return self.fields[field] if field < len(self.fields) else ""

    def states(self, field: int) -> bool:
        """Whether the field has a value or a null."""
        marks = self.encoding
        return bool(self.raw(field).strip(f" {marks.component}{marks.repetition}{marks.subcomponent}"))

    def items(self, field: int) -> list[Item]:
        marks, text = self.encoding, self.raw(field)
        return [Item(item.split(marks.component), marks) for item in text.split(marks.repetition)] if text else []

    def __call__(self, field: int, component: int = 1, subcomponent: int = 1) -> str:
        if not (text := self.raw(field)):
            return ""
        marks = self.encoding
        return Item(text.partition(marks.repetition)[0].split(marks.component), marks)(component, subcomponent)

    def usual(self, field: int) -> str:
        """The field as a message with the usual delimiters has it."""
        if self.encoding[:5] == USUAL[:5]:
            return self.raw(field)
        marks = self.encoding
        return "~".join(
            "^".join(
                "&".join(escaped(marks.unescaped(part)) for part in component.split(marks.subcomponent))
                for component in item.components
            )
            for item in self.items(field)
        )


@dataclass(frozen=True)
class Message:
    segments: list[Segment]

    @property
    def header(self) -> Segment:
        return self.segments[0]

    @property
    def type(self) -> str:
        return self.header(9).upper()

    @property
    def event(self) -> str:
        return (self.header(9, 2) or next((segment(1) for segment in self.named("EVN")), "")).upper()

    def named(self, name: str) -> Iterator[Segment]:
        return (segment for segment in self.segments if segment.name == name)

    def required(self, name: str) -> Segment:
        for segment in self.named(name):
            return segment
        raise Hl7Error(Code.SEGMENT_SEQUENCE_ERROR, f"the message has no {name} segment", name, 1)


def parse_text(text: str, codec: str = "utf-8") -> Message:
    text = text.lstrip("\ufeff \r\n")
    if not (found := _HEADER.match(text)) or len(set(found[1] + found[2])) <= len(found[2]):
        raise Hl7Error(Code.SEGMENT_SEQUENCE_ERROR, "the text does not start with an MSH segment", rejects=True)
    field, marks = found[1], found[2].ljust(4, "\0")  # The escape and the subcomponent separator may be left out.
    encoding = Encoding(field, marks[0], marks[1], marks[2], marks[3], codec)
    lines = [line for line in re.split("[\r\n]+", text.replace("\0", "")) if line.strip()]
    segments = [Segment(line.lstrip().split(field), encoding) for line in lines]
    segments[0].fields.insert(1, field)  # MSH-1 is the separator itself.
    return Message(segments)


def parse_header(data: bytes) -> Message:
    """The MSH alone, which can be read whatever the character set."""
    return parse_text(
        re.split(b"[\r\n]", data.lstrip(b"\xef\xbb\xbf \r\n"), maxsplit=1)[0].decode("latin-1"), "latin-1"
    )


def parse(data: bytes, codec: str | None = None) -> Message:
    """`codec` takes the place of MSH-18. Where that says ASCII or nothing, senders mean UTF-8 or Windows-1252."""
    data = data.removeprefix(b"\xef\xbb\xbf")
    named = codec or next((item() for item in parse_header(data).header.items(18) if item().upper() not in _ASCII), "")
    codecs = [_CHARACTER_SETS.get(named.upper(), named)] if named else ["utf-8", "cp1252"]
    for candidate in codecs:
        try:
            return parse_text(data.decode(candidate), candidate)
        except UnicodeError:
            continue
        except (LookupError, ValueError):
            raise Hl7Error(Code.TABLE_VALUE_NOT_FOUND, "MSH-18 is no known character set", "MSH", 1, 18) from None
    raise Hl7Error(Code.DATA_TYPE_ERROR, "the message is not in the character set that MSH-18 names", "MSH", 1, 18)
