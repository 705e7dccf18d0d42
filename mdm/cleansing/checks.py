"""What each cleansing rule checks, on one value and on a column of them."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from mdm.cleansing.transforms import by_distinct
from mdm.model.attributes import Attribute, Origin, country_fields, kind_of
from mdm.model.cleansing import Action, Bounds, CleansingRule, DateBounds
from mdm.model.entity_type import EntityType
from mdm.model.errors import ConfigError
from mdm.model.patterns import searcher, whole
from mdm.model.plugins import failure_of, load_plugin, unpinned
from mdm.model.sql import formula

if TYPE_CHECKING:
    from mdm.standardize import Standardizer

NUMBER = r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?"
_IS_NUMBER = re.compile(NUMBER).fullmatch


@dataclass
class CheckTally:
    """What one check found among a source's values."""

    judged: int = 0
    failed: int = 0
    examples: Counter[str] = field(default_factory=Counter)


class Check:
    """Judges the values of `columns`, of which the first is the one that a failure may blank."""

    def __init__(self, columns: list[str], reason: str, action: Action, rule: CleansingRule | None = None) -> None:
        self.columns, self.reason, self.action, self.rule = columns, reason, action, rule

    def passes(self, values: Sequence[str | None]) -> bool:
        raise NotImplementedError

    def verdicts(self, subjects: pl.DataFrame) -> pl.Series:
        """`passes` for each row of the columns, or null if the check has no say in it. Each is judged once."""
        distinct = subjects.unique()
        judged = distinct.with_columns(_mdm_passes=pl.Series(map(self.passes, distinct.iter_rows()), dtype=pl.Boolean))
        return spread(judged, subjects)


def spread(judged: pl.DataFrame, subjects: pl.DataFrame) -> pl.Series:
    """From the distinct subjects, with their verdicts in a last column, to the verdict of each."""
    return subjects.join(judged, on=subjects.columns, how="left", nulls_equal=True, maintain_order="left")[:, -1]


class _RuleCheck(Check):
    def __init__(self, rule: CleansingRule, complaint: str, context: Sequence[str] = ()) -> None:
        columns = list(dict.fromkeys([rule.field, *context]))
        super().__init__(columns, rule.message or f"{rule.field} {complaint}", rule.action, rule)


class _OfValue(_RuleCheck):
    def __init__(
        self,
        rule: CleansingRule,
        complaint: str,
        one: Callable[[str], bool],
        many: Callable[[pl.Series], pl.Series] | None,
    ) -> None:
        super().__init__(rule, complaint)
        self._one, self._many, self._may_be_empty = one, many, not rule.required

    def passes(self, values: Sequence[str | None]) -> bool:
        return self._may_be_empty if values[0] is None else self._one(values[0])

    def verdicts(self, subjects: pl.DataFrame) -> pl.Series:
        texts = subjects.to_series()
        return self._many(texts) if self._many else by_distinct(texts, self._one, pl.Boolean)


class _Sql(_RuleCheck):
    def __init__(self, rule: CleansingRule, sql: str, visible: Mapping[str, str]) -> None:
        self._formula = formula(sql)
        super().__init__(rule, f"fails `{sql}`", inputs := [visible[name] for name in self._formula.names])
        self._places = [self.columns.index(name) for name in inputs]

    def passes(self, values: Sequence[str | None]) -> bool:
        answer, failed = self._formula.one(*(values[place] for place in self._places))
        return answer is not False and not failed

    def verdicts(self, subjects: pl.DataFrame) -> pl.Series:
        answers, failed = self._formula.many([subjects.to_series(place) for place in self._places], subjects.height)
        return answers.fill_null(True) & ~failed


class _Validator(_RuleCheck):
    def __init__(self, rule: CleansingRule, name: str, folder: Path, visible: Mapping[str, str]) -> None:
        super().__init__(rule, f"fails {unpinned(name)}", inputs := [visible[field] for field in rule.using])
        self._name, self._function = name, load_plugin("validator", name, folder)
        self._places = [0, *map(self.columns.index, inputs)]

    def passes(self, values: Sequence[str | None]) -> bool:
        try:
            return values[0] is None or bool(self._function(*(values[place] for place in self._places)))
        except Exception as error:
            advice = "It must answer True or False for any text."
            raise ConfigError(f"the validator '{self._name}' raised {failure_of(error)}. {advice}") from None


class _Valid(_RuleCheck):
    """Asks the standardization engine, which reads a value by its system's conventions and its record's country."""

    def __init__(self, rule: CleansingRule, entity: EntityType, standardizer: Callable[[], "Standardizer"]) -> None:
        spec = entity.all_fields[rule.field]
        self._child, _, self._field = rule.field.rpartition(".")
        kind, siblings = kind_of(spec.type), (entity.children[self._child] if self._child else entity).fields
        country, line, inherits = country_fields(spec, siblings, entity.fields)
        if self._child and not inherits:
            country, line = (name and f"{self._child}.{name}" for name in (country, line))
        # Either way, they come as columns beside the value.
        origin = Origin({spec.type: self._field}, self._child or None, None, None, country, line, inherits=True)
        complaint = f"is a placeholder or not a valid {spec.issuer or spec.type.replace('_', ' ')}"
        super().__init__(rule, complaint, ["system", *filter(None, [country, line])])
        self._attribute = Attribute(spec.attribute or kind, kind, [origin], spec.issuer, spec.standardizer)
        self._standardizer = standardizer

    def passes(self, values: Sequence[str | None]) -> bool:
        if values[0] is None:
            return True
        holder = {self._child: [{self._field: values[0]}]} if self._child else {}
        found = self._standardizer().record(dict(zip(self.columns, values, strict=True)) | holder, self._attribute)
        return any(parts.get("valid") is not False for parts in found)

    def verdicts(self, subjects: pl.DataFrame) -> pl.Series:
        value = pl.nth(0).alias(self._field)
        holder = pl.concat_list(pl.struct(value)).alias(self._child) if self._child else value
        values = self._standardizer().attribute(subjects.select(*self.columns[1:], holder), self._attribute)
        usable = values["record"].filter(values["valid"].fill_null(True)) if "valid" in values else values["record"]
        unusable = subjects.select(pl.when(pl.nth(0).is_not_null()).then(False)).to_series()
        return unusable.rechunk().scatter(usable, True)


def make_check(
    rule: CleansingRule,
    entity: EntityType,
    visible: Mapping[str, str],
    folder: Path,
    standardizer: Callable[[], "Standardizer"],
) -> Check:
    """Plug-ins are looked for in `folder`. `standardizer` is called only when a value needs one."""
    if rule.valid:
        return _Valid(rule, entity, standardizer)
    if rule.sql:
        return _Sql(rule, rule.sql, visible)
    if rule.validator:
        return _Validator(rule, rule.validator, folder, visible)
    if rule.pattern:
        pattern = whole(rule.pattern)
        return _OfValue(rule, f"does not match {rule.pattern}", searcher(pattern), lambda v: v.str.contains(pattern))
    if allowed := frozenset(rule.one_of or ()):
        return _OfValue(rule, "is not one of the allowed values", allowed.__contains__, lambda v: v.is_in(allowed))
    if barred := frozenset(rule.none_of or ()):
        return _OfValue(rule, "is one of the barred values", lambda v: v not in barred, lambda v: ~v.is_in(barred))
    if length := rule.length:
        least, most = _ends(length)
        return _OfValue(
            rule,
            f"is not {_spelt(length)} characters long",
            lambda value: least <= len(value) <= most,
            lambda values: values.str.len_chars().is_between(least, most),
        )
    if bounds := rule.range:
        low, high = _ends(bounds)
        complaint = f"is not a number of {_spelt(bounds)}"
        return _OfValue(rule, complaint, lambda value: bool(_IS_NUMBER(value)) and low <= float(value) <= high, None)
    if dates := rule.date:
        span = (f" from {dates.min}" if dates.min else "") + (f" up to {dates.max}" if dates.max else "")
        return _OfValue(rule, f"is not a date as {dates.format}{span}", lambda value: _is_date(value, dates), None)
    return _OfValue(rule, "is missing", bool, pl.Series.is_not_null)


def _ends(bounds: Bounds) -> tuple[float, float]:
    return float("-inf") if bounds.min is None else bounds.min, float("inf") if bounds.max is None else bounds.max


def _spelt(bounds: Bounds) -> str:
    if bounds.min is None or bounds.max is None:
        return f"at most {bounds.max:.15g}" if bounds.min is None else f"at least {bounds.min:.15g}"
    return f"{bounds.min:.15g}" if bounds.min == bounds.max else f"{bounds.min:.15g} to {bounds.max:.15g}"


def _is_date(value: str, bounds: DateBounds) -> bool:
    if (day := _day(value, bounds.format)) is None:
        return False
    first, last = (datetime.now(UTC).date() if end == "today" else end or day for end in (bounds.min, bounds.max))
    return first <= day <= last


@lru_cache(maxsize=1 << 16)
def _day(value: str, spelling: str) -> date | None:
    try:
        if (
            spelling == "%Y-%m-%d"
            and len(value) == 10
            and value[4::3] == "--"
            and value.replace("-", "", 2).encode().isdigit()
        ):
            return date.fromisoformat(value)  # Twenty times as fast.
        return datetime.strptime(value, spelling).date()
    except ValueError:
        return None
