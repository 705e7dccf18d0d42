"""What a bulk match found, as tables and as counts."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from pydantic import BaseModel

from mdm.match.arrays import Ints
from mdm.match.bars import REASONS
from mdm.match.blocks import KeySummary
from mdm.match.bulk import Scored
from mdm.match.frequencies import digests_from_text
from mdm.match.links import Links
from mdm.match.scoring import probability
from mdm.model.counts import count_of
from mdm.model.euid import EuidFormat
from mdm.resolve.accuracy import Accuracy
from mdm.resolve.euids import format_euids
from mdm.resolve.partitions import of_the_matcher, signs_of
from mdm.resolve.resolver import Resolution
from mdm.resolve.suspects import Inspection, Merges, inspection_from
from mdm.services.matching.bulk import BulkMatch
from mdm.services.matching.self_check import SelfCheck

_BIN, _LIGHTEST, _HEAVIEST = 2, -20, 40
_UNRELIABLE = {"given": "The given name", "middle": "The middle name", "birth_date": "The birth date", "sex": "The sex"}

_ORGANIZATIONS = {
    "site": "Took the organizations for sites, so each branch is an entity. If they are companies, set "
    "organization_is or --organization-is to company.",
    "company": "Took the organizations for companies, each of which may have several addresses. If each branch is an "
    "entity, set organization_is or --organization-is to site.",
}


class MatchSummary(BaseModel):
    """Holds no row values."""

    records: int
    entities: int
    pairs: int
    """Pairs of records compared."""
    assumed_matches: int
    potential_duplicates: int
    match_threshold: float
    duplicate_threshold: float
    histogram: list[tuple[float, int]]
    """The lower edge of each band of weights, and the pairs of records in it. Hopeless pairs are left out."""
    cluster_sizes: dict[int, int]
    """Entities by their number of records."""
    keys: list[KeySummary]
    notes: list[str]
    check: SelfCheck
    accuracy: Accuracy | None = None
    """Where the truth was given."""


@dataclass(frozen=True)
class MatchResults:
    """In each table, a record is its row among the records that were matched."""

    match: BulkMatch
    resolution: Resolution
    entity: Ints
    """By row, from 1 in order of each entity's first (system, local id)."""

    @classmethod
    def of(cls, match: BulkMatch, resolution: Resolution) -> "MatchResults":
        places = np.arange(len(match.order), dtype=np.int32)
        label = np.empty_like(places)
        label[match.order] = resolution.label
        labels, first = label[match.by_id], np.full_like(places, len(places))
        np.minimum.at(first, labels, places)
        number = np.cumsum(first[labels] == places, dtype=np.int32)
        del labels, places
        return cls(match, resolution, number[first[label]].astype(np.int64))

    def membership(self, form: EuidFormat) -> pl.DataFrame:
        entity = pl.Series("entity", self.entity, pl.Int64)
        euids = format_euids(pl.int_range(1, self.entity.max(initial=0) + 1, eager=True), form)
        return pl.DataFrame([entity, euids.gather(entity - 1)]).with_row_index("record")

    def assumed(self) -> pl.DataFrame:
        merges = self.resolution.merges
        rules = pl.Series([rule.name for rule in self.match.model.settings.rules] + [None], dtype=pl.String)
        return self._scored(merges, "record", "partner").with_columns(rule=rules.gather(merges.rule.astype(np.int64)))

    def duplicates(self) -> pl.DataFrame:
        """In the order of `resolution.duplicates`."""
        links = self.resolution.duplicates
        a, b = (self.entity.take(self.match.order.take(side)) for side in (links.left, links.right))
        turned = links._replace(
            left=np.where(a < b, links.left, links.right), right=np.where(a < b, links.right, links.left)
        )
        entities = pl.DataFrame({"entity_a": np.minimum(a, b), "entity_b": np.maximum(a, b)}).cast(pl.Int64)
        reason = pl.Series("reason", list(REASONS.values())).gather(links.bar)
        return entities.hstack(self._scored(turned, "record_a", "record_b")).with_columns(reason)

    @cached_property
    def inspection(self) -> Inspection:
        label, merges = of_the_matcher(self.resolution.label, self.match.labels), self.resolution.merges
        signs = signs_of(self.match.matcher, self.resolution, self.match.labels)
        return inspection_from(signs, label, Merges(merges.left, merges.right, merges.weight))

    def suspects(self) -> pl.DataFrame:
        """`SUSPECTS`, the riskiest first."""
        found = self.inspection.suspects
        rows = (pl.Series(side, self.match.order.take(found[side]), pl.UInt32) for side in ("record_a", "record_b"))
        return found.with_columns(rows)

    def self_check(self, euids: pl.Series) -> SelfCheck:
        """`euids` are those of the `suspects`."""
        return SelfCheck.of(self.inspection.suspects.with_columns(euid=euids), *self.inspection[1:])

    def _scored(self, links: Links, left: str, right: str) -> pl.DataFrame:
        rows = {left: self.match.order.take(links.left), right: self.match.order.take(links.right)}
        scores = {"weight": links.weight.astype(np.float64).round(2), "probability": probability(links.weight).round(6)}
        return pl.DataFrame(rows).cast(pl.UInt32).hstack(pl.DataFrame(scores))

    def summary(self, scored: Scored, form: EuidFormat, euids: pl.Series | None = None) -> MatchSummary:
        """`euids` are by row, where they are not the entities' numbers."""
        rows = self.suspects()["record_a"]
        suspected = format_euids(pl.Series(self.entity.take(rows)), form) if euids is None else euids.gather(rows)
        settings = self.match.model.settings
        sizes = np.bincount(np.bincount(self.entity)[1:])
        lightest = min(_LIGHTEST, int(settings.duplicate_threshold.bits // _BIN) * _BIN)
        heaviest = max(_HEAVIEST, int(settings.match_threshold.bits) + 10)
        bands = np.zeros((heaviest - lightest) // _BIN + 1, np.int64)
        for links in scored.links:
            band = (np.clip(links().weight, lightest, heaviest) - lightest) // _BIN
            bands += np.bincount(band.astype(np.intp), minlength=len(bands))
        bands = np.trim_zeros(bands, "b")
        return MatchSummary(
            records=len(self.entity),
            entities=int(sizes.sum()),
            pairs=sum(scored.pairs),
            assumed_matches=len(self.resolution.merges.left),
            potential_duplicates=len(self.resolution.duplicates.left),
            match_threshold=settings.match_threshold.bits,
            duplicate_threshold=settings.duplicate_threshold.bits,
            histogram=[
                (lightest + _BIN * band, count) for band, count in enumerate(bands.tolist()) if bands[: band + 1].any()
            ],
            cluster_sizes={size: count for size, count in enumerate(sizes.tolist()) if count},
            keys=self.match.matcher.blocks.keys,
            notes=match_notes(self.match),
            check=self.self_check(suspected),
        )


def match_notes(match: BulkMatch) -> list[str]:
    """What the run worked out or had to limit, for the user to read."""
    model = match.model
    notes = list(model.conventions.notes)
    if model.organizations and model.settings.organization_is == "auto":
        notes.append(_ORGANIZATIONS[model.organization_is])
    if model.organizations and model.organizations.loosely_named:
        notes.append(
            f"In {', '.join(model.organizations.loosely_named)}, one place often goes by a longer and a shorter name, "
            "so names at one address may differ by some words and still match."
        )
    for name, digests in model.generic.items():
        notes.append(f"{name}: ignored {count_of(len(digests_from_text(digests)), 'value')} that many entities share.")
    if idle := [name for name, odds in model.odds.items() if not odds.informative]:
        notes.append(f"Not used as evidence, since matches agree on them only by chance: {', '.join(idle)}.")
    if model.fallback:
        notes.append(f"Training gave an implausible model: {model.fallback}. Safe prior weights are used instead.")
    for role, systems in model.unreliable.items():
        notes.append(
            f"{_UNRELIABLE[role]} is often wholly wrong in {', '.join(systems)}, so it holds fewer pairs back."
        )
    for key in match.matcher.blocks.keys:
        if key.sampled:
            notes.append(
                f"Key {key.name}: {key.sampled} blocks stayed too large after splitting (the largest has "
                f"{key.largest[0].size:,} records), so each of their records met only some of the others."
            )
    if model.records > 1 and not _has_values(match):
        notes.append("No field has values to match on, so every record is an entity of its own.")
    elif model.records > 1 and not model.converged:
        notes.append(
            f"Training stopped after {model.iterations} iterations without settling; its last weights are used."
        )
    return notes


def _has_values(match: BulkMatch) -> bool:
    slices = match.matcher.corpus.slices(keys_only=True)
    return any(len(comparator.values) for excerpt in slices for comparator in excerpt.evidence.comparators)
