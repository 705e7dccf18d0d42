"""The messages that the hub writes. They have the usual delimiters."""

import secrets
from collections.abc import Sequence
from datetime import UTC, datetime

from mdm.connectors.hl7.message import USUAL, Code, Hl7Error, Message, Segment, escaped

VERSION = "2.5"
_NO_HEADER = Segment(["MSH"], USUAL)


def segment(name: str, fields: dict[int, str]) -> str:
    first = 2 if name == "MSH" else 1
    return "|".join([name, *(fields.get(number, "") for number in range(first, max(fields) + 1))]).rstrip("|")


def header(kind: str, fields: dict[int, str]) -> str:
    now = datetime.now(UTC).strftime("%Y%m%d%H%M%S%z")
    usual = {2: "^~\\&", 3: "MDM", 7: now, 9: kind, 10: secrets.token_hex(10), 11: "P", 12: VERSION}
    return segment("MSH", usual | {number: text for number, text in fields.items() if text})


def encoded(kind: str, fields: dict[int, str], segments: Sequence[str], codec: str = "utf-8", named: str = "") -> bytes:
    """In the given character set, which MSH-18 calls `named`, if that has every character. Otherwise in UTF-8."""
    text = "\r".join([header(kind, fields | {18: named}), *segments, ""])
    try:
        return text.encode(codec if named else "ascii")
    except UnicodeError:
        return "\r".join([header(kind, fields | {18: "UNICODE UTF-8"}), *segments, ""]).encode(errors="replace")


def reply(
    asked: Message | None,
    error: Hl7Error | None = None,
    *,
    warnings: Sequence[str] = (),
    kind: str | None = None,
    segments: Sequence[str] = (),
) -> bytes:
    """An ACK or, with a `kind`, the response to a query. `asked` is None if not even its header could be read."""
    sent = asked.header if asked else _NO_HEADER
    is_old = sent(12) in ("2.1", "2.2", "2.3", "2.3.1", "2.4")
    # A sender that asks for the commit's acknowledgment alone gets that. It too follows the commit.
    level = "C" if not kind and (sent(15), sent(16)) == ("AL", "NE") else "A"
    status = level + ("A" if not error else "R" if error.rejects else "E")
    kind = kind or f"ACK^{escaped(asked.event if asked else '')}" + "^ACK" * (sent(12) not in ("2.1", "2.2", "2.3"))
    notes = [f"ERR|||{_code(Code.MESSAGE_ACCEPTED)}|W||||{escaped(text)}" for text in warnings if not is_old]
    text = str(error) if error else "; ".join(warnings) * is_old
    lines = [segment("MSA", {1: status, 2: sent.usual(10), 3: escaped(text[:80]) * is_old})]
    lines += [_err(error, is_old)] if error else notes[: 1 if kind.startswith("RSP") else None]
    back = {to: sent.usual(source) for to, source in ((3, 5), (4, 6), (5, 3), (6, 4), (11, 11), (12, 12))}
    named = escaped(sent(18)) if sent.encoding.codec not in ("latin-1", "cp1252") or sent(18) == "8859/1" else ""
    codec = "latin-1" if named == "8859/1" else "ascii" if named == "ASCII" else sent.encoding.codec
    return encoded(kind, back, [*lines, *segments], codec, named)


def _code(code: Code, separator: str = "^") -> str:
    return separator.join([str(code.value), code.name.replace("_", " ").capitalize(), "HL70357"])


def _err(error: Hl7Error, is_old: bool) -> str:
    """Before version 2.5, the place and the code share ERR-1."""
    place = [*map(str, error.place)]
    if is_old:
        return "ERR|" + "^".join([*[*place, "", "", ""][:3], _code(error.code, "&")])
    return segment("ERR", {2: "^".join(place), 3: _code(error.code), 4: "E", 8: escaped(str(error)[:250])})
