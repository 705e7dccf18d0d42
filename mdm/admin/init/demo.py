"""A hub of made-up people, or of companies and their contacts."""

from pathlib import Path

from mdm.model.errors import ConfigError
from mdm.sample.companies import write_companies
from mdm.sample.sources import write_sample
from mdm.services.hub import CONFIG_NAME, Hub

DEFAULT_RECORDS = 5000


def make_demo_hub(folder: Path, records: int | None, companies: bool = False) -> tuple[Hub, list[str]]:
    """An earlier demo in the folder is opened again. Anything else there is left alone."""
    from mdm.admin.init.new_hub import init_hub

    truth = folder / "sample" / "truth.csv"
    if truth.is_file() and (folder / CONFIG_NAME).is_file():
        held = len(truth.read_bytes().splitlines()) - 1
        if companies != (truth.parent / "companies.csv").exists():
            raise ConfigError(f"{folder} holds the other sort of demo. Delete it, or name another folder.")
        if records not in (None, held) and not companies:
            raise ConfigError(f"{folder} holds a demo of {held:,} records. Delete it, or name another folder.")
        return Hub.open(folder), [f"{folder} holds a demo already."]
    if folder.exists() and any(folder.iterdir()):
        raise ConfigError(f"{folder} is not empty. Name a new folder for the demo.")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if companies:
        files, known = write_companies(truth.parent, records or DEFAULT_RECORDS)
        truth.write_text("id,entity\n" + "".join(f"{local_id},{thing}\n" for local_id, thing in known.items()))
        note = f"Made up groups of companies with their contacts, and wrote {len(known):,} records to {truth.parent}."
        return init_hub(folder, files).hub, [note]
    sample = write_sample(truth.parent, records or DEFAULT_RECORDS)
    truth.write_text("id,entity\n" + "".join(f"{local_id},{person}\n" for local_id, person in sample.truth.items()))
    people = len(set(sample.truth.values()))
    note = (
        f"Made up {people:,} people, and wrote {len(sample.truth):,} records of them to three files in {truth.parent}."
    )
    return init_hub(folder, sample.files).hub, [note]
