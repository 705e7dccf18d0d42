import pytest

from mdm.connectors.readers import open_table
from mdm.model.rows import POSITION


class Read:
    """A file, read whole."""

    def __init__(self, path, options):
        self.table = open_table(path, options.pop("reader", None), options)
        self.batch = self.table.collect()
        self.rows = self.batch.rows.drop(POSITION).to_dicts()
        self.positions = self.batch.rows[POSITION].to_list()
        self.rejects = [(row.position, row.reason) for row in self.batch.unreadable]
        self.notes = " ".join(self.table.notes)


@pytest.fixture(scope="session")
def read_as(tmp_path_factory):
    """`read_as(name, content, **options)`."""
    folder = tmp_path_factory.mktemp("read")

    def read(name, content, **options):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return Read(folder / name, options)

    return read
