"""A refused row as a form, in which its cells can be corrected."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from mdm.model.rows import folded, text_of
from mdm.quality.mapping import SourceMapping
from mdm.services.access.masks import MASK
from mdm.services.live.errors import RejectedError
from mdm.web.visit import Visit


class Cell(NamedTuple):
    name: str
    """The control's."""
    column: str
    text: str


@dataclass(frozen=True)
class Cells:
    stored: Mapping[str, Any]
    masked: Mapping[str, Any]

    @classmethod
    def of_row(cls, visit: Visit, origin: str, row: Mapping[str, Any]) -> "Cells":
        """With the columns that the source or system reads and the row lacks, since one of them may be the fault."""
        config, held = visit.site.hub.config, set(map(folded, row))
        sources = [
            name for name, source in config.sources_of(visit.entity_type).items() if origin in (name, source.system)
        ]
        read = (column for name in sources[:1] for column, _ in SourceMapping(config, name).uses() if "{" not in column)
        return cls(
            {**row, **{result: None for result in read if folded(result) not in held}}, visit.mask.row(origin, row)
        )

    def shown(self, posted: Mapping[str, str]) -> list[Cell]:
        names = {f"cell.{number}": column for number, column in enumerate(self.stored)}
        return [
            Cell(name, label, posted.get(name, text_of(self.masked.get(label)) or "")) for name, label in names.items()
        ]

    def corrections(self, posted: Mapping[str, str]) -> dict[str, Any]:
        """Only the cells that were changed, so that the masked ones keep their values."""
        pairs = zip(self.shown({}), self.shown(posted), strict=True)
        changed = [new for old, new in pairs if new.text != old.text.replace("\r\n", "\n")]
        return {cell.column: self._read(cell) for cell in changed}

    def _read(self, cell: Cell) -> Any:
        if not cell.text or not isinstance(self.stored[cell.column], list | dict):
            return cell.text
        if self.masked[cell.column] != self.stored[cell.column] and MASK in cell.text:
            raise RejectedError(f"{cell.column} holds masked values. Reveal them before you change it.")
        try:
            return json.loads(cell.text)
        except (ValueError, RecursionError):
            raise RejectedError(f"{cell.column} must stay valid JSON.") from None
