"""What each cleansing rule checks, on one value and on a column of them."""

import re
from collections.abc import Callable
from pathlib import Path
from traceback import extract_tb
from typing import TYPE_CHECKING

import polars as pl

from mdm.model.attributes import Attribute, Origin, kind_of
from mdm.model.cleansing import Bounds, Rule
from mdm.model.entity_type import EntityType
from mdm.model.errors import ConfigError
from mdm.model.patterns import searcher, whole
from mdm.model.plugins import load_plugin

if TYPE_CHECKING:
    from mdm.standardize import Standardizer

_NUMBER = re.compile(r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")


class Check:
    """A rule, ready to run. A subject is a `value` with its `system` and the fields named in `context`."""

    def __init__(self, rule: Rule, complaint: str, test: Callable[[str], bool]) -> None:
        self.rule, self._test = rule, test
        self.reason = rule.message or f"{rule.field} {complaint}"
        self.child, _, self.field = rule.field.rpartition(".")
        self.context: list[str] = []
        self.substance: list[str] = []
        """In a child list, the fields of which a row must keep one after a blanking; a subtype alone is no row."""

    def passes(self, subject: dict[str, str | None]) -> bool:
        value = subject["value"]
        return not self.rule.required if value is None else self._test(value)

    def verdicts(self, subjects: pl.DataFrame) -> pl.Series:
        """`passes` for each row. Only `required` is ever shown an empty value."""
        if self.rule.pattern:
            return subjects["value"].str.contains(whole(self.rule.pattern))
        return pl.Series([value is not None and self._test(value) for value in subjects["value"]], dtype=pl.Boolean)


class _Valid(Check):
    """Asks the standardization engine, which reads a value by its system's conventions and its record's country."""

    def __init__(self, rule: Rule, entity: EntityType, standardizer: "Standardizer") -> None:
        spec = entity.all_fields[rule.field]
        super().__init__(rule, f"is a placeholder or not a valid {spec.issuer or spec.type.replace('_', ' ')}", bool)
        kind, origin = kind_of(spec.type), Origin({spec.type: self.field}, self.child or None)
        self._attribute = Attribute(spec.attribute or kind, kind, [origin], spec.issuer, spec.standardizer)
        self._standardizer = standardizer
        countries = [name for name, field in entity.fields.items() if field.type == "country"]
        self.context = ["system", *(countries[:1] if kind == "phone" else [])]

    def passes(self, subject: dict[str, str | None]) -> bool:
        if (value := subject["value"]) is None:
            return True
        holder = {self.child: [{self.field: value}]} if self.child else {self.field: value}
        values = self._standardizer.record(subject | holder, self._attribute)
        return any(parts.get("valid") is not False for parts in values)

    def verdicts(self, subjects: pl.DataFrame) -> pl.Series:
        value = pl.col("value").alias(self.field)
        holder = pl.concat_list(pl.struct(value)).alias(self.child) if self.child else value
        values = self._standardizer.attribute(subjects.select(*self.context, holder), self._attribute)
        usable = values.filter(pl.col("valid").fill_null(True)) if "valid" in values else values
        return pl.repeat(False, subjects.height, eager=True).scatter(usable["record"], True)


def make_check(rule: Rule, entity: EntityType, folder: Path, standardizer: Callable[[], "Standardizer"]) -> Check:
    """Plug-ins are looked for in `folder`. `standardizer` is called only if the rule needs one."""
    check = _check_for(rule, entity, folder, standardizer)
    if child := entity.children.get(check.child):
        check.substance = [name for name in child.fields if name != child.subtype] or list(child.fields)
    return check


def _check_for(rule: Rule, entity: EntityType, folder: Path, standardizer: Callable[[], "Standardizer"]) -> Check:
    if rule.valid:
        return _Valid(rule, entity, standardizer())
    if rule.pattern:
        return Check(rule, f"does not match {rule.pattern}", searcher(whole(rule.pattern)))
    if rule.one_of:
        return Check(rule, "is not one of the allowed values", frozenset(rule.one_of).__contains__)
    if length := rule.length:
        return Check(rule, f"is not {_spelt(length)} characters long", lambda value: _within(len(value), length))
    if bounds := rule.range:
        complaint = f"is not a number of {_spelt(bounds)}"
        return Check(rule, complaint, lambda value: bool(_NUMBER.fullmatch(value)) and _within(float(value), bounds))
    if rule.validator:
        return Check(rule, f"fails {rule.validator}", _guarded(rule.validator, folder))
    return Check(rule, "is missing", bool)


def _within(number: float, bounds: Bounds) -> bool:
    return (bounds.min is None or number >= bounds.min) and (bounds.max is None or number <= bounds.max)


def _spelt(bounds: Bounds) -> str:
    if bounds.min is None or bounds.max is None:
        return f"at most {bounds.max:.15g}" if bounds.min is None else f"at least {bounds.min:.15g}"
    return f"{bounds.min:.15g}" if bounds.min == bounds.max else f"{bounds.min:.15g} to {bounds.max:.15g}"


def _guarded(name: str, folder: Path) -> Callable[[str], bool]:
    function = load_plugin("validator", name, folder)

    def test(value: str) -> bool:
        try:
            return bool(function(value))
        except Exception as error:
            # The error's own text may quote the value.
            line = extract_tb(error.__traceback__)[-1]
            raise ConfigError(
                f"the validator '{name}' raised {type(error).__name__} in {Path(line.filename).name}, "
                f"line {line.lineno}. It must answer True or False for any text."
            ) from None

    return test
