"""The merges, links, deletes and deactivations that sources of HL7 and FHIR files state, by system and local id."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

import polars as pl

from mdm.connectors.hl7.authorities import Authorities
from mdm.connectors.hl7.events import Number
from mdm.model.config import HubConfig
from mdm.model.rows import POSITION
from mdm.model.statements import ACTIVE, AUTHORITY, DELETED_BY, ID, LINKS, Link, links_in
from mdm.quality.mapping import SourceMapping


class Statement(NamedTuple):
    """A merge retires the first record in favour of the other."""

    kind: Literal["reactivate", "merge", "link", "unlink", "deactivate", "delete"]
    source: str
    position: int
    system: str
    local_id: str
    other_system: str = ""
    other_id: str = ""
    message: str = ""

    @property
    def ends(self) -> tuple[tuple[str, str], tuple[str, str]]:
        return (self.system, self.local_id), (self.other_system, self.other_id)

    @property
    def key(self) -> str:
        """The same from each source that reads the message."""
        return "\x1f".join([self.kind, *self.ends[0], *self.ends[1], self.message])


def read_statements(config: HubConfig, sources: Mapping[str, pl.LazyFrame]) -> list[Statement]:
    """In the order in which to carry them out. `sources` has the readable rows of each."""
    stating = {name: _newest(config, name, rows) for name, rows in sources.items() if config.sources[name].has_patients}
    links = [
        (link, name, position)
        for name, rows in stating.items()
        for position, text in rows.select(POSITION, LINKS).drop_nulls().collect().rows()
        for link in links_in(text)
    ]
    links.sort(key=lambda found: (found[0].sent_at, found[1], found[0].place))
    linked = list({statement.key: statement for statement in _linked(config, stating, links)}.values())
    retired = {statement.ends[0] for statement in linked if statement.kind == "merge"}
    ended = (statement for name, rows in stating.items() for statement in _ended(config, name, rows))
    return [*linked, *(each for each in ended if each.kind == "delete" or each.ends[0] not in retired)]


def _newest(config: HubConfig, source: str, rows: pl.LazyFrame) -> pl.LazyFrame:
    """A folder of exports may have several versions of a Patient."""
    if config.sources[source].is_hl7:
        return rows
    time = pl.col("last_updated").str.to_datetime("%+", time_zone="UTC", strict=False)
    return rows.filter(pl.col(POSITION) == pl.col(POSITION).sort_by(time, POSITION).last().over(ID))


def _linked(
    config: HubConfig, sources: Mapping[str, pl.LazyFrame], links: list[tuple[Link, str, int]]
) -> Iterator[Statement]:
    authorities = Authorities(config)
    by_system = {source.system: name for name, source in config.sources.items() if source.is_hl7}

    def end(source: str, authority: str, number: str) -> tuple[str, str | None, str]:
        if not authority:
            return config.sources[source].system, source, number
        namespace, _, oid = authority.rpartition("&")
        system = authorities.system(Number(number, namespace, oid, "")) or ""
        return system, by_system.get(system), number

    ends = [(end(name, at.authority, at.record), end(name, at.other_authority, at.other)) for at, name, _ in links]
    numbers = defaultdict(set)
    for _, source, number in (each for pair in ends for each in pair):
        numbers[source].add(number)
    ids = {name: _local_ids(config, name, sources.get(name), wanted) for name, wanted in numbers.items() if name}
    for (link, source, position), pair in zip(links, ends, strict=True):
        a, b = ((system, ids[name][number] if name else number) for system, name, number in pair)
        yield Statement(link.kind, source, position, *a, *b, link.message)


def _local_ids(config: HubConfig, source: str, rows: pl.LazyFrame | None, numbers: set[str]) -> dict[str, str]:
    """As the source's mapping makes them: from a number's row or, where that is not at hand, from the number alone."""
    mapping, authority = SourceMapping(config, source), config.sources[source].options.get(AUTHORITY)
    found = [] if rows is None else rows.filter(pl.col(ID).is_in(list(numbers))).collect().drop(POSITION).to_dicts()
    by_number = {number: {ID: number, AUTHORITY: authority} for number in numbers} | {row[ID]: row for row in found}
    return {number: mapping.local_id(row) or "" for number, row in by_number.items()}


def _ended(config: HubConfig, source: str, rows: pl.LazyFrame) -> Iterator[Statement]:
    mapping, settings = SourceMapping(config, source), config.sources[source]
    is_ended = pl.col(DELETED_BY).is_not_null() if settings.is_hl7 else pl.col(ACTIVE) == "false"
    for row in rows.filter(is_ended).collect().iter_rows(named=True):
        record = source, row.pop(POSITION), settings.system, mapping.local_id(row) or ""
        yield Statement("delete" if settings.is_hl7 else "deactivate", *record, message=row.get(DELETED_BY, ""))
