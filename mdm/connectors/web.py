"""A file or a paged service on the web."""

import re
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import replace
from hashlib import file_digest
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import httpx

from mdm.connectors.combined import combine_nested
from mdm.connectors.downloads import Download, Downloader
from mdm.connectors.feeds import feed_envelope
from mdm.connectors.formats import format_of
from mdm.connectors.json_document import envelope
from mdm.connectors.readers import ReadOptions, open_file
from mdm.connectors.table import Batch, Table
from mdm.model.errors import ConfigError, InputError
from mdm.model.locations import Location

_NEXT_LINK = re.compile(r"(.*\.)?(next(_?page)?(_?(records)?(url|link))?|next\.(href|url|link)|__next)", re.IGNORECASE)
_MORE = re.compile(r"(.*\.)?(has_?(more|next\w*)|more|next\w*|(continuation|page)_?token|prev-archive)", re.IGNORECASE)
_TOTAL = re.compile(r"(.*\.)?(total(_?(count|items|results|records|size|elements))?|count)", re.IGNORECASE)


def read_web(location: Location, reading: ReadOptions) -> Table:
    with (
        closing(Downloader(location, reading.folder)) as site,
        TemporaryDirectory(prefix=".web-", dir=reading.scratch) as scratch,
    ):
        return combine_nested(
            location.where,
            lambda lists: _pages(location, site, replace(reading, lists={*reading.lists, *lists}), Path(scratch)),
        )


def _pages(location: Location, site: Downloader, reading: ReadOptions, scratch: Path) -> Iterator[tuple[str, Table]]:
    paging, seen, total = location.connection.paging, set[bytes](), 0
    parameter = paging.parameter or paging.by
    first = paging.first if paging.first is not None else int(paging.by == "page")
    url: httpx.URL | None = (
        site.start.copy_set_param(parameter, first) if paging.by in ("page", "offset") else site.start
    )
    while url is not None:
        if len(seen) == paging.max_pages:
            raise InputError(f"{location.where} has over {paging.max_pages:,} pages. If so it should, raise max_pages.")
        page = site.get(url, scratch)
        if seen and not page.path.stat().st_size:
            return
        with page.path.open("rb") as file:
            if (digest := file_digest(file, "sha256").digest()) in seen:
                raise ConfigError(f"{location.where} gave the same page twice. Check the connection's paging.")
            seen.add(digest)
        table = open_file(page.path, reading, location.where)
        rows: list[int] = []
        table.notes[:] = [note.replace(page.path.name, location.where) for note in table.notes]
        yield "", replace(table, batches=_counted(table.batches, rows))
        total += sum(rows)
        if "records" in table.options:  # A last, empty page could not show where the records are.
            reading = replace(reading, options={**(reading.options or {}), "records": table.options["records"]})
        if paging.by in ("page", "offset"):
            step = len(seen) if paging.by == "page" else total
            url = site.start.copy_set_param(parameter, first + step) if sum(rows) else None
        else:
            page, members = _with_envelope(page, reading) if paging.by != "none" else (page, {})
            url = _following(location, site, page, members, total, len(seen))


def _with_envelope(page: Download, reading: ReadOptions) -> tuple[Download, dict[str, Any]]:
    """What stands beside the page's records."""
    match reading.reader or format_of(page.path):
        case "json":
            return page, envelope(page.path)
        case "xml":
            members = feed_envelope(page.path)
            return replace(page, next_link=page.next_link or members.get("next")), members
    return page, {}


def _counted(batches: Iterator[Batch], counts: list[int]) -> Iterator[Batch]:
    for batch in batches:
        counts.append(batch.rows.height + len(batch.unreadable))
        yield batch


def _following(
    location: Location, site: Downloader, page: Download, members: dict[str, Any], rows: int, pages: int
) -> httpx.URL | None:
    paging = location.connection.paging
    if paging.by == "none":
        return None
    texts = {name: value for name, value in members.items() if isinstance(value, str) and value}
    if paging.next:
        lead = texts.get(paging.next)
    else:
        links = (value for name, value in texts.items() if _NEXT_LINK.fullmatch(name))
        lead = page.next_link or next((link for link in links if re.match(r"https?://|[/?]|\w+\?", link)), None)
    if lead is None:
        # A last page may still have a cursor, or a total that has since grown. Only a plain yes counts there.
        if sign := _sign_of_more(members, rows) if pages == 1 else _says_more(members):
            raise ConfigError(
                f"{location.where} seems to have more pages, going by '{sign}'. Set the connection's paging, "
                "or `paging: {by: none}` to read this page alone."
            )
        return None
    if paging.by == "cursor":
        return site.start.copy_set_param(paging.parameter or "cursor", lead)
    with suppress(httpx.InvalidURL):
        if site.is_own(url := page.url.join(lead)):
            return url
    raise InputError(f"{location.where} puts its next page on another host, which is not followed.")


def _sign_of_more(members: dict[str, Any], rows: int) -> str | None:
    for name, value in members.items():
        if _MORE.fullmatch(name) and value not in (None, False, "", "0", "false"):
            return name
        if _TOTAL.fullmatch(name) and isinstance(value, str) and value.isdecimal() and int(value[:18]) > rows:
            return name
    return None


def _says_more(members: dict[str, Any]) -> str | None:
    return next((name for name, value in members.items() if _MORE.fullmatch(name) and value in (True, "true")), None)
