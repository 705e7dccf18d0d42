"""The merges, links and deactivations of HL7 and FHIR files. They wait beside the image, and follow its copy."""

import json
from collections.abc import Mapping
from pathlib import Path

from mdm.services.hub import Hub
from mdm.services.replacing import write_text
from mdm.services.system_user import system_user
from mdm.store.database import Database

_FILE = "statements.json"


def save_statements(hub: Hub, extracts: Mapping[str, Path], image: Path) -> None:
    from mdm.pipelines.intake.extract import scan_rows
    from mdm.pipelines.intake.statements import read_statements

    if found := read_statements(hub.config, {source: scan_rows(path) for source, path in extracts.items()}):
        write_text(image / _FILE, json.dumps(found))


def carry_out_statements(hub: Hub, database: Database, image: Path) -> list[str]:
    """Gives notes. It is one commit, and does nothing the second time, so a load that ended before it can go on."""
    if not (image / _FILE).exists():
        return []
    from mdm.pipelines.intake.statements import Statement
    from mdm.pipelines.sync.stating import Stating
    from mdm.services.live.index import LiveIndex

    statements, notes = [Statement(*row) for row in json.loads((image / _FILE).read_bytes())], []
    with LiveIndex(hub, database).writing() as writer:
        for entity_type in hub.config.entity_types:
            sources = hub.config.sources_of(entity_type)
            stating = Stating(writer, database, entity_type, system_user(), "Initial load")
            notes += stating.carry_out([each for each in statements if each.source in sources]).notes()
    return notes
