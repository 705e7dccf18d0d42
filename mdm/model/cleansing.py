"""The `cleansing` and `profiling` sections of `mdm.yaml`."""

from collections.abc import Collection, Mapping
from datetime import date
from typing import Any, Literal

from pydantic import Field, model_validator

from mdm.model.fields import Field as EntityField
from mdm.model.mistakes import Mistake, must_be_one_of
from mdm.model.patterns import Pattern
from mdm.model.settings import Names, Settings, short_form
from mdm.model.sql import Condition, formula
from mdm.model.transforms import TRANSFORMS, DateFormat, Transforms

Action = Literal["reject", "blank", "warn"]
CHECKS = ("required", "valid", "pattern", "one_of", "none_of", "length", "range", "date", "sql", "validator")


def visible_fields(fields: Collection[str], child: str = "") -> dict[str, str]:
    """The names that a rule on a record, or on a row of its list `child`, can use, each with the field's full name."""
    names = {name: name for name in (*fields, "system", "local_id") if "." not in name}
    for name in fields:
        if name.startswith(f"{child}."):
            names[name] = names[name.partition(".")[2]] = name
    return names


class Bounds(Settings):
    min: float | None = Field(default=None, allow_inf_nan=False)
    """The least that passes."""
    max: float | None = Field(default=None, allow_inf_nan=False)
    """The most that passes."""

    @model_validator(mode="after")
    def _hold_something(self) -> "Bounds":
        if self.min is None and self.max is None:
            raise ValueError("give min, max or both.")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("min is above max.")
        return self


class DateBounds(Settings):
    """In `mdm.yaml`, the format alone may stand for the whole."""

    format: DateFormat = "%Y-%m-%d"
    """A strptime format."""
    min: date | Literal["today"] | None = None
    """The earliest date that passes."""
    max: date | Literal["today"] | None = None
    """The latest date that passes."""

    @model_validator(mode="before")
    @classmethod
    def _from_format_alone(cls, value: Any) -> Any:
        return {} if value in (True, "true") else {"format": value} if isinstance(value, str) else value


class CleansingRule(Transforms):
    """One check of a field, or changes to it. An empty value passes every check but `required` and `sql`."""

    field: str
    """A field, or `CHILD.FIELD`."""
    when: Condition | None = None
    """Limits the rule to the rows for which this SQL condition is true. In a child list, it can also name the fields of
    the same row."""
    required: bool | None = None
    """The value is there. In a child list, the record needs a row and every row needs the value."""
    valid: bool | None = None
    """The standardization engine can use the value: it is no placeholder, and keeps its type's and issuer's rules."""
    pattern: Pattern | None = None
    """The whole value matches this regular expression, in Rust's syntax: no look-around or back-references."""
    one_of: list[str] | None = Field(default=None, min_length=1)
    """The value is in this list, in the same letter case."""
    none_of: list[str] | None = Field(default=None, min_length=1)
    """The value is not in this list, in the same letter case."""
    length: Bounds | None = None
    """The value has so many characters."""
    range: Bounds | None = None
    """The value is a number, with a decimal point if any, within these bounds."""
    date: DateBounds | None = None
    """The value is a real date in this format, within these bounds."""
    sql: Condition | None = None
    """A condition across fields. As in SQL's CHECK, an unknown answer passes."""
    validator: str | None = None
    """A plug-in that takes the text, then that of each field in `using`, and says whether it is acceptable."""
    using: list[str] = []
    """Further fields for the validator."""
    on_failure: Action | None = None
    """Send the row to the bad file, empty the value, or only count it. By default `blank`; for `required`, `reject`. A
    child row that is left with only its subtype is dropped."""
    message: str | None = None
    """The reason to give, in place of the check's own."""

    @property
    def check(self) -> str | None:
        return next((name for name in CHECKS if getattr(self, name)), None)

    @property
    def action(self) -> Action:
        """By default a bad value does not cost its record."""
        return self.on_failure or ("reject" if self.required else "blank")

    @model_validator(mode="after")
    def _does_one_thing(self) -> "CleansingRule":
        if sum(bool(getattr(self, name)) for name in CHECKS) + bool(self.transforms) != 1:
            raise ValueError(f"a rule takes exactly one of: {', '.join(CHECKS)}; or any of: {', '.join(TRANSFORMS)}.")
        if self.required and self.on_failure == "blank":
            raise Mistake(("on_failure",), "a missing value cannot be blanked. Valid choices: reject, warn.")
        if self.transforms and self.on_failure:
            raise Mistake(("on_failure",), "a rule that changes a value cannot fail. Add a check after it.")
        if self.using and not self.validator:
            raise Mistake(("using",), "only a validator takes further fields.")
        return self


class SuiteFile(Settings):
    """A Great Expectations suite in JSON. In `mdm.yaml`, its path alone may stand for the whole.

    An expectation that fails does this by default. `"meta": {"on_failure": ACTION}` changes it for one expectation.

    - One that values are not null rejects the row. Any other of a column's values blanks the value.
    - One with `mostly` below 1, with a severity below critical, or of several columns only warns.
    - One of a whole table or column gives a note. It is checked in a load, and never on a live record or in a sync.
      With `reject`, it stops the stage.

    Values are text, so an expectation sees numbers, flags or ISO dates only where its own bounds, set or row condition
    hold them. A `$PARAMETER` comes from the file's `suite_parameters`. An expectation of rows that pandas cannot run
    stops the run, and one of a whole table counts as failed. No data context, store or checkpoint of yours is touched.
    """

    path: str
    """The suite's file, of Great Expectations 1 or 0."""
    on_failure: Action | None = None
    """Replaces each expectation's usual action."""

    _short = short_form("path", str)


class Cleansing(Settings):
    rules: list[CleansingRule] = []
    """They run in order, and each sees what the earlier ones did."""
    suites: list[SuiteFile] = []
    """Great Expectations suites that name fields, and run after the rules."""
    max_reject_rate: float = Field(default=1, ge=0, le=1)
    """The stage fails if it rejects a larger share of one source's rows."""

    def check(self, fields: Mapping[str, EntityField]) -> None:
        for number, rule in enumerate(self.rules):
            must_be_one_of(rule.field, fields, "field", "rules", number, "field")
            if rule.valid and (part := fields[rule.field].type) in ("title", "latitude", "longitude"):
                raise Mistake(("rules", number, "valid"), f"a {part} has no validity alone. Use one_of or range.")
            named = {key: formula(text).names for key, text in (("when", rule.when), ("sql", rule.sql)) if text}
            visible = visible_fields(fields, rule.field.rpartition(".")[0])
            for key, names in (named | {"using": rule.using}).items():
                for name in names:
                    must_be_one_of(name, visible, "field", "rules", number, key)


class Frequency(Settings):
    """A count of the values of a field, or of several together. In `mdm.yaml`, the fields may stand for the whole."""

    fields: Names = Field(min_length=1)
    """One field, or several to count together. `CHILD.FIELD` counts a child list's rows."""
    where: Condition | None = None
    """An SQL condition on the fields."""
    patterns: bool = False
    """Counts the values' shapes instead."""
    top: int = Field(default=10, ge=1, le=1000)
    """How many values to list."""
    min_count: int = Field(default=1, ge=1)
    """How often a listed value must occur."""
    rarest: bool = False
    """Lists the rarest values, and not the commonest."""

    @property
    def child(self) -> str:
        return max(name.rpartition(".")[0] for name in self.fields)

    _short = short_form("fields", str, list)


class Profiling(Settings):
    frequencies: list[Frequency] = []
    """Counts to add to the profile. Each also gives its largest block, were its fields a key."""

    def check(self, fields: Collection[str]) -> None:
        for number, frequency in enumerate(self.frequencies):
            visible = visible_fields(fields, frequency.child)
            for name in frequency.fields:
                must_be_one_of(name, [field for field in fields if field in visible], "field", "frequencies", number)
            for name in formula(frequency.where).names if frequency.where else ():
                must_be_one_of(name, visible, "field", "frequencies", number, "where")
