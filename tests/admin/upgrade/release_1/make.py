"""Made the files beside it, with the first release (commit 7ce2138). All the data is made up.

    RELEASE/bin/python make.py /tmp/release-hub postgresql://USER:PASSWORD@HOST/EMPTY_DATABASE

hub.zip is the hub's folder on SQLite, backup.zip its backup, postgresql.sql.gz the same hub moved to PostgreSQL, and
held.json what the release said that it held. Never make them again with a later release: add a folder for that one.
"""

import csv
import gzip
import json
import shutil
import subprocess
import sys
from dataclasses import replace
from itertools import islice
from pathlib import Path
from random import Random
from zipfile import ZIP_LZMA, ZipFile

import yaml

from mdm.api import MasterIndex
from mdm.sample.people import Town
from mdm.services.access.tokens import create_token
from mdm.services.live import commands

HERE, HUB, POSTGRESQL = Path(__file__).parent, Path(sys.argv[1]), sys.argv[2]
PERSON = {
    "given": "given_name", "family": "family_name", "sex": "sex", "born": "birth_date",
    "ssn": {"type": "identifier", "issuer": "ssn"}, "street": "address", "zip": "postcode", "phone": "phone",
}  # fmt: skip
COMPANY = {"name": "business_name", "street": "address", "zip": "postcode", "phone": "phone"}
SOURCES = {"clinic": "person", "lab": "person", "erp": "organization"}
CONFIG = {
    "locale": "us",
    "entity_types": {
        "person": {"fields": PERSON},
        "organization": {"fields": COMPANY, "matching": {"organization_is": "company"}},
    },
    "systems": {name: {} for name in SOURCES},
    "sources": {n: {"system": n, "entity_type": kind, "path": f"{n}.csv", "id": "id"} for n, kind in SOURCES.items()},
    "subscribers": {"partner": {"entity_type": "person", "files": "outbox"}},
}


def mdm(*arguments, hub=HUB):
    command = [Path(sys.executable).with_name("mdm"), "--hub", hub, *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def place(home):
    return {"street": f"{home.street} {home.street_type}", "zip": home.postcode, "phone": home.phone}


def values(person):
    names = {"given": person.given, "family": person.family, "sex": person.sex}
    return names | {"born": str(person.born), "ssn": person.ssn} | place(person.home)


def write_sources():
    """A local id is a letter and the number of its true entity."""
    people, rows = list(islice(Town(Random(3)).people(), 160)), {name: [] for name in SOURCES}
    for number, person in enumerate(people):
        # Some are registered under a relative's number.
        if number % 3 == 0 and number and (relative := people[number - 1]).home == person.home:
            person = replace(person, ssn=relative.ssn)
        rows["clinic"].append({"id": f"C{number}"} | values(person))
        if number % 8 == 1:
            rows["lab"].append({"id": f"L{number}"} | values(person))
    for number, person in enumerate({person.family: person for person in people[:70]}.values()):
        names = [f"{person.family} Growth Fund {numeral}, L.P." for numeral in ("II", "III")]
        names = names if number % 4 == 0 else [f"{person.family} {('Tools GmbH', 'Foods Inc.')[number % 2]}"]
        for sister, name in enumerate(names):
            rows["erp"].append({"id": f"E{number}{sister}", "name": name} | place(person.home))
        if number % 5 == 1:
            rows["erp"].append(rows["erp"][-1] | {"id": f"F{number}0", "name": names[0].upper()})
    for name, written in rows.items():
        with (HUB / f"{name}.csv").open("w", newline="") as file:
            writer = csv.DictWriter(file, written[0])
            writer.writeheader()
            writer.writerows(written)
    return people


def steward(index, people):
    def do(kind, **options):
        return index.live.write(getattr(commands, kind)(entity_type="person", actor="stella", **options))

    def euid(local_id):
        return index.live.record("person", "clinic", local_id).euid

    do("Merge", euid=euid("C100"), other=euid("C140"), reason="One person, under two names")
    do("Split", euid=euid("C17"), records=[{"system": "lab", "local_id": "L17"}])
    do("ConfirmMatch", match_id=index.live.assumed_matches("person", euid("C25"))[-1].match_id)
    do("LockValue", euid=euid("C41"), group="phone", values={"phone": "617-253-4481"})
    do("LockValue", euid=euid("C49"), group="street", record={"system": "lab", "local_id": "L49"})
    do("Put", system="lab", local_id="L57", values=values(people[130]) | {"ssn": "287-45-9021"})  # It is held.
    do("Deactivate", system="lab", local_id="L65")
    return euid("C73")


def set_threshold(probability):
    CONFIG["entity_types"]["person"]["matching"] = {"match_threshold": probability}
    (HUB / "mdm.yaml").write_text(yaml.safe_dump(CONFIG, sort_keys=False))


def exported(*arguments):
    mdm("export", *arguments, "--out", file := HUB.with_suffix(".csv"))
    rows = list(csv.DictReader(file.read_text().splitlines()))
    file.unlink()
    return rows


HUB.mkdir()
set_threshold(0.7)
people = write_sources()
mdm("load")
set_threshold(0.75)
mdm("plan")
mdm("apply")
with MasterIndex(HUB) as index:
    erased = steward(index, people)
    index.access.accounts.create("stella", ["steward"], "a made-up password")
    held = {"erased": erased, "token": create_token(index.hub, "billing", "reader")}
mdm("deliver", "--once")
mdm("erase", erased, "--reason", "Request 1", "--yes")
mdm("deliver", "--once")
mdm("plan", "--retrain")  # It is left unapplied.
mdm("check")
for kind in CONFIG["entity_types"]:
    held[kind] = {what: exported(what, "--entity", kind) for what in ("xref", "labels", "duplicates")}
(HERE / "held.json").write_text(json.dumps(held, separators=(",", ":")) + "\n")
mdm("backup", backup := HUB.with_suffix(".zip"))
with ZipFile(HERE / "hub.zip", "w", ZIP_LZMA) as archive:
    for path in sorted(HUB.rglob("*")):
        name = path.relative_to(HUB)
        if path.is_file() and not str(name).startswith(("work/load", "reports", "outbox", "prefect", ".prefect")):
            archive.write(path, name)
mdm("restore", backup, "--database", POSTGRESQL)
dump = ["pg_dump", "--no-owner", "--no-privileges", "--rows-per-insert=1000", POSTGRESQL]
lines = subprocess.run(dump, check=True, stdout=subprocess.PIPE).stdout.splitlines(keepends=True)
(HERE / "postgresql.sql.gz").write_bytes(gzip.compress(b"".join(line for line in lines if line[:1] != b"\\")))
shutil.move(backup, HERE / "backup.zip")
shutil.rmtree(HUB)
