"""Holds one run of `mdm match` against what is known of its set. Each function gives rows of one table."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import polars as pl
from matching_sets import LabelledSet, read

from mdm.resolve.accuracy import Accuracy

BANDS = (0, 0.2, 0.5, 0.7, 0.9, 0.99, 0.999, 1)
Rows = Iterator[tuple[object, ...]]


@dataclass(frozen=True)
class Run:
    set: LabelledSet
    messages: str
    clusters: pl.DataFrame
    merges: pl.DataFrame
    reviews: pl.DataFrame
    suspects: pl.DataFrame | None = None
    """The first release names none."""

    @property
    def truth(self) -> pl.DataFrame | None:
        if self.set.truth is None and self.set.register:
            return self.clusters.select(id="local_id", entity="local_id")
        return self.set.truth

    def placed(self) -> pl.DataFrame:
        """The records whose true entity is known, with their EUIDs."""
        assert self.truth is not None
        return self.truth.join(self.clusters, left_on="id", right_on="local_id")

    def judged(self, links: pl.DataFrame) -> pl.DataFrame:
        """The links whose two records are known to be the same or different."""
        if self.truth is not None:
            for side in "ab":
                known = self.truth.select(pl.col("id").alias(f"local_id_{side}"), pl.col("entity").alias(side))
                links = links.join(known, on=f"local_id_{side}")
            return links.with_columns(same=pl.col("a") == pl.col("b"))
        if self.set.pairs is None:
            return links.clear().with_columns(same=True)
        pairs = self.set.pairs.filter(pl.col("decision") != "unsure")
        turns = [pairs.select(label="decision", local_id_a=f"id_{a}", local_id_b=f"id_{b}") for a, b in ("ab", "ba")]
        links = links.join(pl.concat(turns).unique(), on=["local_id_a", "local_id_b"])
        return links.with_columns(same=pl.col("label") == "same")


def accuracy(placed: pl.DataFrame) -> Accuracy:
    return Accuracy.of(*(placed[name].rank("dense").cast(pl.Int64).to_numpy() for name in ("euid", "entity")))


def _figures(found: Accuracy) -> list[str]:
    return [f"{figure:.4f}" for figure in (found.precision, found.recall, found.f1)]


def _mixed(placed: pl.DataFrame) -> pl.DataFrame:
    return placed.filter(pl.col("entity").n_unique().over("euid") > 1)


def whole_truth(run: Run) -> Rows:
    if run.set.truth is None or run.set.register or len(run.set.truth) < len(run.clusters):
        return
    placed = run.placed()
    found, parts = accuracy(placed), placed.group_by("euid", "entity").len()
    reviewed = run.reviews.join(parts, left_on="euid_a", right_on="euid").join(
        parts, left_on=["euid_b", "entity"], right_on=["euid", "entity"]
    )
    missed = found.real - found.right
    covered = f"{(reviewed['len'] * reviewed['len_right']).sum() / missed:.0%}" if missed else ""
    yield len(placed), *_figures(found), len(run.reviews), covered


def labelled_pairs(run: Run) -> Rows:
    if (pairs := run.set.pairs) is None:
        return
    euid = dict(run.clusters.select("local_id", "euid").iter_rows())
    merged = pl.col("id_a").replace_strict(euid, default="a") == pl.col("id_b").replace_strict(euid, default="b")
    same, different = (pairs.filter(decision=word).select(merged).to_series() for word in ("same", "different"))
    found = Accuracy(int(same.sum()), int(same.sum() + different.sum()), len(same))
    shares = (f"{int(wrong.sum())} of {len(wrong)}, {wrong.sum() / len(wrong):.1%}" for wrong in (different, ~same))
    yield *shares, *_figures(found), len(run.reviews)


def registers(run: Run) -> Rows:
    if run.set.register:
        mistyped = pl.concat([run.merges["explanation"], run.reviews["explanation"]]).str.contains(
            r"(?i)lei\w*: \w* ?typo"
        )
        mixed = _mixed(run.placed())["euid"].n_unique()
        yield len(run.clusters), run.clusters["euid"].n_unique(), mixed, int(mistyped.sum()), len(run.reviews)


def contradictions(run: Run) -> Rows:
    if columns := run.set.never_both_differ:
        rows = read(run.set.files[0])
        rows = run.clusters.join(rows.select(*columns, local_id=rows.columns[0]), on="local_id")
        pairs = rows.join(rows, on="euid").filter(pl.col("local_id") < pl.col("local_id_right"))
        differing = pairs.filter(pl.col(name) != pl.col(f"{name}_right") for name in columns)
        yield len(rows), len(pairs), len(differing), len(run.reviews)


def cases(run: Run) -> Rows:
    if run.set.truth is not None and "case" in run.set.truth.columns:
        placed = run.placed()
        sizes = run.clusters.group_by("euid").len()
        # Joining a record of the crowd is a false merge too.
        joined = placed.join(sizes, on="euid").filter(pl.len().over("euid", "entity") < pl.col("len"))
        parted = placed.filter(pl.col("euid").n_unique().over("entity") > 1)
        merged, missed = set(joined["case"]), set(parted["case"])
        count = placed["case"].n_unique()
        yield f"{count - len(merged | missed)} of {count}", ", ".join(sorted(merged)), ", ".join(sorted(missed))


def calibration(run: Run) -> Rows:
    for kind, links in (("merges", run.merges), ("reviews", run.reviews)):
        judged = run.judged(links).with_columns(pl.col("probability").cast(pl.Float64))
        if len(judged):
            bands = [
                judged.filter(pl.col("probability").is_between(low, high, "both" if high == 1 else "left"))["same"]
                for low, high in pairwise(BANDS)
            ]
            stated, real = (judged.select(pl.mean(name)).item() for name in ("probability", "same"))
            yield (
                kind,
                *(f"{band.sum():,}/{len(band):,}" if len(band) else "" for band in bands),
                f"{stated:.1%}",
                f"{real:.1%}",
            )


def self_check(run: Run) -> Rows:
    if run.suspects is None or run.merges.is_empty():
        return
    if run.truth is not None and len(run.truth) >= len(run.clusters):
        entities = run.placed().group_by("euid").agg(pl.col("entity").n_unique()).filter(pl.col("entity") > 1)
        mixed, false_merges = set(entities["euid"]), int((entities["entity"] - 1).sum())
    elif run.set.pairs is not None:
        euid = dict(run.clusters.select("local_id", "euid").iter_rows())
        different = run.set.pairs.filter(decision="different").select("id_a", "id_b").iter_rows()
        mixed = {euid[a] for a, b in different if euid.get(a, "a") == euid.get(b, "b")}
        false_merges = len(mixed)
    else:
        return
    estimate = re.findall(r"Estimated false merges: (?:about )?(.*?) of", run.messages)
    yield len(mixed), len(run.suspects), len(mixed & set(run.suspects["euid"])), false_merges, *estimate


TABLES = (
    (whole_truth, ("Records", "Precision", "Recall", "F1", "Reviews", "Missed pairs in review")),
    (labelled_pairs, ('"Different" merged', '"Same" missed', "Precision", "Recall", "F1", "Reviews")),
    (registers, ("Records", "Entities", "Entities with several numbers", "Pairs with a mistyped LEI", "Reviews")),
    (contradictions, ("Records", "Merged pairs", "With another first name and birth date", "Reviews")),
    (cases, ("Cases right", "Merged wrongly", "Left apart")),
    (self_check, ("Mixed entities", "Suspects", "Mixed among them", "False merges", "Estimated")),
    (calibration, ("Right, of", *(f"{low:.1%}+".replace(".0", "") for low in BANDS[:-1]), "Mean stated", "Right")),
)
