"""A hub of made-up people."""

from pathlib import Path

from mdm.model.errors import ConfigError
from mdm.sample.sources import write_sample
from mdm.services.hub import CONFIG_NAME, Hub

DEFAULT_RECORDS = 5000


def make_demo_hub(folder: Path, records: int | None) -> tuple[Hub, list[str]]:
    """An earlier demo in the folder is opened again. Anything else there is left alone."""
    from mdm.admin.init.new_hub import init_hub

    truth = folder / "sample" / "truth.csv"
    if truth.is_file() and (folder / CONFIG_NAME).is_file():
        held = len(truth.read_bytes().splitlines()) - 1
        if records not in (None, held):
            raise ConfigError(f"{folder} holds a demo of {held:,} records. Delete it, or name another folder.")
        return Hub.open(folder), [f"{folder} holds a demo already."]
    if folder.exists() and any(folder.iterdir()):
        raise ConfigError(f"{folder} is not empty. Name a new folder for the demo.")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    sample = write_sample(truth.parent, records or DEFAULT_RECORDS)
    truth.write_text("id,entity\n" + "".join(f"{local_id},{person}\n" for local_id, person in sample.truth.items()))
    people = len(set(sample.truth.values()))
    note = (
        f"Made up {people:,} people, and wrote {len(sample.truth):,} records of them to three files in {truth.parent}."
    )
    return init_hub(folder, sample.files).hub, [note]
