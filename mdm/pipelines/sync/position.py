"""How far a source has been read. It is kept in the index, and moves only in the commit that applies the rows."""

from datetime import datetime

from pydantic import BaseModel

from mdm.connectors.stores import RemoteFile
from mdm.pipelines.sync.watermark import Watermark
from mdm.store.database import Connection
from mdm.store.rows import put_row, read_value
from mdm.store.schema import source_positions


class Position(BaseModel, frozen=True):
    run_id: int | None = None
    """None after the load."""
    taken_at: datetime | None = None
    files: list[RemoteFile] = []
    fingerprint: str | None = None
    """Of all that decides what a sync finds. While it holds, the source need not be read."""
    watermark: Watermark | None = None

    def new_among(self, files: list[RemoteFile]) -> list[RemoteFile]:
        known = {(file.name, file.size, file.modified) for file in self.files}
        return [file for file in files if (file.name, file.size, file.modified) not in known]


def read_position(connection: Connection, source: str) -> Position | None:
    stored = read_value(connection, source_positions.c.position, source=source)
    return None if stored is None else Position.model_validate(stored)


def write_position(connection: Connection, source: str, position: Position) -> None:
    put_row(connection, source_positions, {"source": source, "position": position.model_dump(mode="json")})
