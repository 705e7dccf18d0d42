"""The whole of `mdm.yaml`."""

from typing import Literal

from mdm.model.entity_type import EntityType
from mdm.model.euid import EuidFormat
from mdm.model.settings import DateOrder, Settings
from mdm.model.standardization import Standardization


class System(Settings):
    unique: bool = False
    """The system holds no two records of one entity."""
    reference: bool = False
    """Reference data: other systems link to its records, which are never merged with other reference records."""
    locale: str | None = None
    date_order: DateOrder | None = None


class Source(Settings):
    system: str
    entity_type: str
    path: str


class HubConfig(Settings):
    version: Literal[1] = 1
    database: str | None = None
    locale: str | None = None
    """Worked out from the values when absent."""
    euid: EuidFormat = EuidFormat()
    entity_types: dict[str, EntityType]
    systems: dict[str, System] = {}
    sources: dict[str, Source] = {}
    standardization: Standardization = Standardization()
