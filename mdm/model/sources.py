"""Systems, their sources, and how a source's columns become an entity type's fields."""

from typing import Any

from pydantic import Field, model_validator

from mdm.model.locations import Location
from mdm.model.mistakes import inside
from mdm.model.patterns import Pattern
from mdm.model.settings import DateOrder, Settings
from mdm.model.sync import Sync


class LocalIdRule(Settings):
    """What a system's local ids look like. A row whose id does not is rejected."""

    pattern: Pattern | None = None
    min_length: int = 1
    max_length: int = 255


class System(Settings):
    unique: bool = False
    """The system holds no two records of one entity."""
    reference: bool = False
    """Reference data: other systems link to its records, which are never merged with other reference records."""
    locale: str | None = None
    date_order: DateOrder | None = None
    local_id: LocalIdRule = LocalIdRule()

    @model_validator(mode="before")
    @classmethod
    def _from_name_alone(cls, value: Any) -> Any:
        return {} if value is None else value


class Value(Settings):
    """Where one value comes from. In `mdm.yaml`, a column's name or a list of them may stand for the whole."""

    columns: list[str] = []
    """Those that are not empty are joined."""
    separator: str = " "
    constant: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_columns_alone(cls, value: Any) -> Any:
        if isinstance(value, str | list):
            return {"columns": [value] if isinstance(value, str) else value}
        return value

    @model_validator(mode="after")
    def _has_one_origin(self) -> "Value":
        if bool(self.columns) == (self.constant is not None):
            raise ValueError("give either 'columns' or 'constant'.")
        return self


class UpdateTime(Settings):
    """The column that says when a row last changed. In `mdm.yaml`, its name alone may stand for the whole."""

    column: str
    format: str | None = None
    """A strptime format, or `unix` for seconds since 1970. ISO 8601 is always understood."""

    @model_validator(mode="before")
    @classmethod
    def _from_column_alone(cls, value: Any) -> Any:
        return {"column": value} if isinstance(value, str) else value


class Source(Location):
    system: str
    entity_type: str
    id: Value | None = None
    """The local id. Without one it is a digest of the row."""
    updated_at: UpdateTime | None = None
    fields: dict[str, Value] | None = None
    """By default each field comes from the column of its own name, if there is one."""
    children: dict[str, list[dict[str, Value]]] = {}
    """For each child list, one mapping per child row that a source row can hold."""
    sync: Sync = Field(default_factory=Sync, exclude=True)

    @model_validator(mode="after")
    def _can_be_synced(self) -> "Source":
        with inside("sync"):
            self.sync.check(self.kind)
        return self
