"""The `cleansing` section of `mdm.yaml`."""

from collections.abc import Mapping
from typing import Literal

from pydantic import Field, model_validator

from mdm.model.fields import Field as EntityField
from mdm.model.mistakes import Mistake, must_be_one_of
from mdm.model.patterns import Pattern
from mdm.model.settings import Settings

Action = Literal["reject", "blank", "warn"]
CHECKS = ("required", "valid", "pattern", "one_of", "length", "range", "validator")


class Bounds(Settings):
    min: float | None = Field(default=None, allow_inf_nan=False)
    max: float | None = Field(default=None, allow_inf_nan=False)

    @model_validator(mode="after")
    def _hold_something(self) -> "Bounds":
        if self.min is None and self.max is None:
            raise ValueError("give min, max or both.")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("min is above max.")
        return self


class Rule(Settings):
    """One check of one field. An empty value passes every check but `required`."""

    field: str
    """A field, or `CHILD.FIELD`."""
    required: bool | None = None
    valid: bool | None = None
    """The standardization engine can use the value: it is no placeholder, and keeps its type's and issuer's rules."""
    pattern: Pattern | None = None
    one_of: list[str] | None = Field(default=None, min_length=1)
    length: Bounds | None = None
    range: Bounds | None = None
    validator: str | None = None
    """A plug-in that takes the text and says whether it is acceptable."""
    on_failure: Action | None = None
    message: str | None = None
    """The reason to give, in place of the check's own."""

    @property
    def check(self) -> str:
        return next(name for name in CHECKS if getattr(self, name))

    @property
    def action(self) -> Action:
        """By default a bad value does not cost its record."""
        return self.on_failure or ("reject" if self.required else "blank")

    @model_validator(mode="after")
    def _has_one_check(self) -> "Rule":
        if sum(bool(getattr(self, name)) for name in CHECKS) != 1:
            raise ValueError(f"a rule takes exactly one of: {', '.join(CHECKS)}.")
        if self.required and self.on_failure == "blank":
            raise Mistake(("on_failure",), "a missing value cannot be blanked. Valid choices: reject, warn.")
        return self


class Cleansing(Settings):
    rules: list[Rule] = []
    max_reject_rate: float = Field(default=1, ge=0, le=1)
    """The stage fails if it rejects a larger share of one source's rows."""

    def check(self, fields: Mapping[str, EntityField]) -> None:
        for number, rule in enumerate(self.rules):
            must_be_one_of(rule.field, fields, "field", "rules", number, "field")
            if rule.valid and (part := fields[rule.field].type) in ("title", "latitude", "longitude"):
                raise Mistake(("rules", number, "valid"), f"a {part} has no validity alone. Use one_of or range.")
