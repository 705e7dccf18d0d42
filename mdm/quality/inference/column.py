"""One column of one file: a sample of its values, and what they look like."""

import re
from collections import Counter
from functools import cached_property
from itertools import groupby
from operator import itemgetter
from typing import cast

import polars as pl

from mdm.model.rows import POSITION
from mdm.quality.inference.headers import read_header
from mdm.quality.inference.words import word_list, words_of

_SAMPLE_ROWS = 400
_FEWEST_VALUES = 20
_LONGEST_SEEN = 300
_EMPTY = {"n/a", "na", "null", "none", "nan", "unknown", "unk", "-", "--", "?", ".", "inconnu", "\\n", "#n/a"}
_FIXED_SPACE = "[\u00a0\u202f]"
_DRESSINGS = [
    (r"\.0+$", r"\d+(\.0+)?", r"\d+\.0+"),
    # One separator alone could be a decimal point.
    *((mark, rf"[1-9]\d{{0,2}}({mark}\d{{3}})*", rf"\d+({mark}\d+){{2,}}") for mark in (",", r"\.", "'", " ")),
]


class Column:
    def __init__(self, rows: pl.LazyFrame, height: int, place: int, sample: pl.Series) -> None:
        self.name, self.place, self.height = sample.name, place, height
        self.header = read_header(self.name)
        self.values = _usable(sample)
        self.filled = len(self.values) / (len(sample) or 1)
        if len(self.values) < _FEWEST_VALUES and height > len(sample):
            present = rows.select(pl.col(self.name).drop_nulls().sort()).collect().to_series()
            self.values = _usable(present.gather_every(len(present) // _SAMPLE_ROWS + 1))
        if dressing := _dressing(self.values):
            self.values = [re.sub(dressing, "", value) for value in self.values]
            rows = rows.with_columns(pl.col(self.name).str.replace_all(f"{dressing}|{_FIXED_SPACE}", ""))
        self._rows, self._sample = rows, sample
        self._counts = Counter(self.values)

    def share(self, pattern: str) -> float:
        """Of the sampled values, those that the pattern matches whole."""
        matches = re.compile(pattern, re.IGNORECASE).fullmatch
        return sum(count for value, count in self._counts.items() if matches(value)) / (len(self.values) or 1)

    def share_with_word(self, words: str, at: int | None = None) -> float:
        """The share of values that hold a word of a list, anywhere or at one place."""
        listed = word_list(words)
        held = (value if at is None else value[at:][:1] for value in self.words)
        return sum(not listed.isdisjoint(value) for value in held) / (len(self.values) or 1)

    def share_in(self, words: str) -> float:
        listed = word_list(words)
        return sum("".join(value) in listed for value in self.words) / (len(self.values) or 1)

    @cached_property
    def words(self) -> list[list[str]]:
        return [words_of(value) for value in self.values]

    @cached_property
    def tokens(self) -> Counter[str]:
        return Counter(re.findall(r"[^\W_]+", " ".join(self.values).lower()))

    @cached_property
    def shapes(self) -> Counter[str]:
        """Letters as A and digits as 9, without punctuation."""
        compact = (re.sub(r"[\W_]", "", value) for value in self.values)
        return Counter(re.sub(r"\d", "9", re.sub(r"\D", "A", value)) for value in compact)

    @property
    def mean_words(self) -> float:
        return sum(len(value.split()) for value in self.values) / (len(self.values) or 1)

    @property
    def variety(self) -> float:
        """The share of sampled values that are distinct."""
        return len(self._counts) / (len(self.values) or 1)

    @cached_property
    def years_spanned(self) -> int:
        """Births spread over generations. A column that starts before computers kept records counts as spread too."""
        found = filter(None, (re.search(r"(?<!\d)(1[5-9]|20)\d\d|(?<=[-/. ])\d\d$", value) for value in self.values))
        years = sorted(int(year[0]) if len(year[0]) == 4 else 1930 + (int(year[0]) - 30) % 100 for year in found)
        if not years:
            return 0
        early, late = years[len(years) // 20], years[-1 - len(years) // 20]
        return late - early + 15 * (early < 1995)

    @property
    def sampled(self) -> list[str | None]:
        """The cells of the sampled rows, which are the same for each column of a file."""
        return self._sample.to_list()

    @property
    def distinct(self) -> list[str]:
        """Of the sampled values."""
        return list(self._counts)

    @property
    def is_full(self) -> bool:
        """But for a slip."""
        return self.filled >= 0.99 or (self.height > 2 and len(self.values) == self.height - 1)

    @property
    def is_constant(self) -> bool:
        return len(self._counts) == 1

    @property
    def uniqueness(self) -> float:
        """Over the whole file, the share of values that are distinct."""
        return 1 - self.repeats / ((self.height - self.gaps) or 1)

    @property
    def repeats(self) -> int:
        """The rows of the whole file whose value an earlier one has."""
        return self.height - self.gaps - self._census[0]

    @property
    def gaps(self) -> int:
        return self._census[1]

    @cached_property
    def _census(self) -> tuple[int, int]:
        return self._whole(pl.col("value").drop_nulls().hash().n_unique(), pl.col("value").null_count())

    def echoes(self, other: "Column") -> bool:
        """Whether the two often have a word in common in the same row, or are too seldom both filled to tell."""
        pairs = [(one, two) for one, two in zip(self._sample, other._sample, strict=True) if one and two]
        alike = sum(
            not set(words_of(one[:_LONGEST_SEEN])).isdisjoint(words_of(two[:_LONGEST_SEEN])) for one, two in pairs
        )
        return len(pairs) < 5 or alike >= 0.3 * len(pairs)

    def starts_alike_within(self, place: "Column") -> bool:
        """Whether the rows of one town or region have values that start alike, as their postcodes do."""
        rows = sorted(
            (town, value[0]) for town, value in zip(place._sample, self._sample, strict=True) if town and value
        )
        starts = Counter(start for _, start in rows)
        by_chance = sum(count**2 for count in starts.values()) / (len(rows) ** 2 or 1)
        towns = [Counter(start for _, start in group) for _, group in groupby(rows, key=itemgetter(0))]
        pairs = sum(counts.total() * (counts.total() - 1) for counts in towns)
        alike = sum(count * (count - 1) for counts in towns for count in counts.values())
        return pairs >= 6 and alike / pairs >= min(0.95, (1 + by_chance) / 2)

    def repeats_differ_in(self, other: "Column") -> bool:
        """Whether most of the values that repeat, if several do, stand beside differing values of the other."""
        repeated = self._rows.select(key=self.name, beside=other.name).filter(pl.col("key").is_duplicated())
        pairs = repeated.with_columns(pl.col("beside").str.to_lowercase()).drop_nulls()
        groups = pairs.group_by("key").agg(pl.len(), pl.col("beside").n_unique()).filter(pl.col("len") > 1).collect()
        return groups.height >= 3 and groups.filter(pl.col("beside") > 1).height > 0.7 * groups.height

    @cached_property
    def is_numbering(self) -> bool:
        """Whether the values are numbers handed out one after another, perhaps behind a prefix and with gaps."""
        prefixes = {value.rstrip("0123456789") for value in self.values}
        if len(prefixes) != 1 or self.variety < 0.3 or not self.is_full or self.share(r".{0,20}?\d{1,18}") < 1:
            return False
        prefix = prefixes.pop()
        number = pl.col("value").str.strip_prefix(prefix).cast(pl.Int64, strict=False)
        span, distinct = self._whole(number.max() - number.min() + 1, number.n_unique())
        padded = bool(prefix) and self.share(r".*\D0\d+") > 0.9
        return distinct > max(1, self.height / 20) and (padded or span <= distinct * (20 if prefix else 4))

    @property
    def is_counter(self) -> bool:
        return self.variety >= 0.9 and self.is_numbering and self.uniqueness > 0.99

    def rows_by_value(self, share: float) -> pl.LazyFrame:
        """For a share of the values: the `count` of their rows, and the `rest` of one row and of an `other`."""
        value = pl.col(self.name).str.replace_all(r"\W", "").str.to_lowercase()
        rest = pl.concat_str(pl.lit(""), pl.exclude(self.name), separator=" ", ignore_nulls=True)
        rows = self._rows.filter(value.hash() <= pl.lit(min(int(2**64 * share), 2**64 - 1), pl.UInt64))
        return (
            rows.select(value=value, rest=rest)
            .group_by("value")
            .agg(rest=pl.col("rest").min(), other=pl.col("rest").max(), count=pl.len())
        )

    def _whole(self, first: pl.Expr, second: pl.Expr) -> tuple[int, int]:
        values = self._rows.select(value=pl.col(self.name))
        return cast(tuple[int, int], values.select(first=first, second=second).collect().row(0))


def _usable(cells: pl.Series) -> list[str]:
    return [
        re.sub(_FIXED_SPACE, " ", cell[:_LONGEST_SEEN])
        for cell in cells.to_list()
        if cell and cell.lower() not in _EMPTY
    ]


def _dressing(values: list[str]) -> str | None:
    """What a spreadsheet has added, if all the values are whole numbers: an account number is one in any format."""
    for dressing, whole, telling in _DRESSINGS:
        if any(re.fullmatch(telling, value) for value in values) and all(
            re.fullmatch(whole, value) for value in values
        ):
            return dressing
    return None


def columns_of(rows: pl.LazyFrame) -> list[Column]:
    rows = rows.drop(POSITION)
    if not rows.collect_schema():
        return []
    height = rows.select(pl.len()).collect().item()
    return [Column(rows, height, place, series) for place, series in enumerate(_sample(rows, height))]


def _sample(rows: pl.LazyFrame, height: int) -> pl.DataFrame:
    """Picks rows by a hash of their content, so that their order does not matter.

    Hashing every column of a large file would cost as much as reading it, so the fullest varied one is tried first.
    """
    if height <= _SAMPLE_ROWS:
        return rows.collect()
    names = sorted(rows.collect_schema())
    keys = [names]
    if height > 20_000:
        nulls = rows.null_count().collect().row(0, named=True)
        keys = [*([name] for name in sorted(names, key=nulls.__getitem__)[:6] if not nulls[name]), names]
    for key in keys:
        hashed = pl.struct(key).hash() if len(key) > 1 else pl.col(key[0]).hash()
        sample = rows.filter(hashed < pl.lit(2**64 * _SAMPLE_ROWS // height, pl.UInt64)).collect()
        if sample.height > _SAMPLE_ROWS / 2 and (key is names or sample.n_unique(key) > 0.5 * sample.height):
            return sample.sort(pl.struct(names).hash()).head(2 * _SAMPLE_ROWS)
    return rows.unique().sort(pl.struct(names).hash()).head(_SAMPLE_ROWS).collect()
