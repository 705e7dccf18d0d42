"""Websites.

The value is the host, without scheme, `www`, port and path. On one of the `shared_hosts`, such as a social network, the
page counts too: `m.facebook.com/Acme/` is `facebook.com/acme`, and the host alone is no value.
"""

import re
from contextlib import suppress

import polars as pl

from mdm.standardize.reader import Context, Parts, ValueReader
from mdm.standardize.text import MAX_LENGTH, fold, unescape, words

_URL = re.compile(
    r"(?:[^\s/@]+@)?(?P<host>[a-z0-9][a-z0-9-]*(?:\.[a-z0-9-]+)*\.[a-z][a-z0-9-]+)\.?(?::\d+)?"
    r"(?P<path>/[^\s?#]*)?(?:\?(?P<query>[^\s#]*))?"
)
_WWW = re.compile(r"^www\d?\.(?=.+\.)")
_PUNYCODE = re.compile(r"\bxn--([a-z0-9-]+)")
_NAMES_A_PAGE = re.compile(r"(?:id|cid|q)=.+")


class WebsiteReader(ValueReader):
    """The host alone, unless many have pages there: then the page, and no value without one."""

    repeats = False

    def __init__(self, context: Context, field: str) -> None:
        super().__init__(context, field)
        self._shared = context.locale["shared_hosts"]
        self._placeholders = context.locale.placeholders("website")

    def one(self, text: str) -> Parts:
        text = fold(_PUNYCODE.sub(_decoded, unescape(text[:MAX_LENGTH]).lower()))[:MAX_LENGTH]
        if not (url := _URL.search(text)):
            return {}
        host = _WWW.sub("", url["host"])
        if words(host) in self._placeholders:
            return {}
        labels = host.split(".")
        parents = (".".join(labels[start:]) for start in range(len(labels) - 1))
        if not (shared := next((parent for parent in parents if words(parent) in self._shared), None)):
            return {"value": host}
        page = (url["path"] or "").rstrip("/.,;")
        query = "&".join(filter(_NAMES_A_PAGE.fullmatch, (url["query"] or "").split("&")))
        return {"value": shared + page + "?" * bool(query) + query} if page or query else {}

    def ordinary(self, texts: pl.Series) -> tuple[pl.Series, pl.DataFrame]:
        lowered = texts.str.to_lowercase()
        host = lowered.str.extract(r"^(?:https?://)?(?:www\.)?([a-z0-9]+(?:-[a-z0-9]+)*(?:\.[a-z]{2,}){1,2})/?$")
        listed = "|".join(entry.replace(" ", "[.-]") for entry in sorted({*self._shared, *self._placeholders}))
        plain = ~host.str.contains(rf"^www|(?:^|\.)(?:{listed})$") & (texts.str.len_bytes() <= MAX_LENGTH)
        return plain, host.to_frame("value")


def _decoded(label: re.Match[str]) -> str:
    with suppress(UnicodeError):
        return label[1].encode().decode("punycode")
    return label[0]
