"""What a hub remembers between loads, apart from its database."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel

from mdm.model.stages import Stage
from mdm.services.hub import Hub
from mdm.services.replacing import write_text
from mdm.store.counters import Counters


class LoadState(BaseModel):
    signed_off: str | None = None
    """The content digest of the image that `--until image` left for the next load."""
    issued: Counters = Counters()
    """The highest numbers that the first release loaded into any database. `issued_mark` has the later ones."""


def stage_folder(hub: Hub, stage: Stage) -> Path:
    return hub.work / "load" / stage


def read_state(hub: Hub) -> LoadState:
    path = hub.folder / "state.json"
    return LoadState.model_validate_json(path.read_bytes()) if path.exists() else LoadState()


def update_state(hub: Hub, **changes: Any) -> None:
    write_text(hub.folder / "state.json", read_state(hub).model_copy(update=changes).model_dump_json(indent=1))
