"""Times `mdm backup`, `mdm erase` and `mdm restore` on a loaded hub, and prints a line of JSON for each.

    python benchmarks/erasure.py HUB [--into URL] [--check]

It erases one entity of the hub for good. The restore goes into a new hub, on SQLite or in the empty database `--into`.
"""

import argparse
import json
import tempfile
from pathlib import Path

from load import run
from sqlalchemy import select

from mdm.services.hub import Hub
from mdm.store import schema
from mdm.store.database import Database


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("hub", type=Path)
    parser.add_argument("--into")
    parser.add_argument("--check", action="store_true", help="Run `mdm check` on the restored hub.")
    options = parser.parse_args()
    entities = schema.entities.c
    with Database(Hub.open(options.hub).database_url) as database, database.reading() as connection:
        active = select(entities.euid).where(entities.status == "active").order_by(entities.entity_id)
        euid = connection.scalar(active.offset(500).limit(1))

    def timed(step: str, hub: Path, *arguments: object) -> None:
        seconds, memory, _ = run("--hub", hub, *arguments)
        print(json.dumps({"step": step, "seconds": seconds, "peak_gb": memory}), flush=True)

    with tempfile.TemporaryDirectory(prefix="mdm-backup-") as folder:
        file, new = Path(folder, "backup.zip"), Path(folder, "hub")
        timed("backup", options.hub, "backup", file)
        print(json.dumps({"backup_mb": round(file.stat().st_size / 1e6, 1)}))
        timed("subject export", options.hub, "subject", euid)
        timed("erase", options.hub, "erase", euid, "--yes")
        timed("restore, erasing again", new, "restore", file, *(["--database", options.into] if options.into else []))
        if options.check:
            timed("check", new, "check")


if __name__ == "__main__":
    main()
