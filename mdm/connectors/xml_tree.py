"""XML parsed a piece at a time, within libxml2's limits, and never reaching for another file or host."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

from lxml import etree

from mdm.connectors.records import too_deep
from mdm.model.errors import InputError

Element = etree._Element
PIECE = 1 << 18
_LONGEST_PROLOGUE = 1 << 20
_PROBLEMS = {
    "amplification|entity.*loop|entity nesting": "its entities expand past the limit",
    "too long|huge|too big|limit exceeded": "a text or name is longer than the limit",
    "entity '": "it uses an entity that it does not itself define",
    "entityref|no name": "it has an & that should be written &amp;",
    "encoding|utf-?8": "it has bytes that are not text in the encoding that it declares (by default UTF-8)",
    "mismatch": "a tag is not closed",
    "premature|couldn't find end|no element found|document is empty": "it is empty or ends too soon",
    "extra content": "it has more than one root element",
    "pcdata invalid|invalid xmlchar": "it has a control character",
}


@lru_cache(maxsize=4096)
def _local_name(tag: object) -> str:
    return str(tag).rpartition("}")[2]


local_name: Callable[[object], str] = _local_name


def growing_tree(path: Path) -> Iterator[tuple[Element, bool]]:
    """The root after each piece, and whether the document is finished. The caller removes what it has used."""
    with path.open("rb") as stream, _faults_reported(path):
        piece = stream.read(_LONGEST_PROLOGUE).lstrip(b" \t\r\n")
        opened = (element for _, element in _feed(_parser(None), piece))
        if (root := next(opened, None)) is None:
            raise InputError(f"{path} is empty, or is not XML.")
        # Only the root is reported, since an event for each element would cost more than the parsing.
        parser = _parser(str(root.tag))
        root = next(element for _, element in _feed(parser, piece))
        while piece := stream.read(PIECE):
            yield root, False
            _feed(parser, piece)
        parser.close()
        yield root, True


def _parser(tag: str | None) -> "etree.XMLPullParser":
    return etree.XMLPullParser(
        ["start"], tag=tag, resolve_entities="internal", no_network=True, remove_comments=True, remove_pis=True
    )


def _feed(parser: "etree.XMLPullParser", piece: bytes) -> list[tuple[str, Element]]:
    parser.feed(piece)
    return list(parser.read_events())


@contextmanager
def _faults_reported(path: Path) -> Iterator[None]:
    """libxml2's own message may quote the data."""
    try:
        yield
    except etree.XMLSyntaxError as error:
        if "depth" in str(error).lower() and "entity" not in str(error).lower():
            raise too_deep(path) from None
        known = (problem for sign, problem in _PROBLEMS.items() if re.search(sign, str(error), re.IGNORECASE))
        problem = next(known, "it is not well formed")
        raise InputError(f"{path}, line {error.lineno or 1:,}: cannot be read as XML: {problem}.") from None
