"""Alembic migrations. `mdm.store.schema.REVISION` names the newest."""

from alembic import command
from alembic.config import Config
from alembic.script import ScriptDirectory
from sqlalchemy import Connection

from mdm.model.errors import MdmError


def upgrade(connection: Connection, revision: str | None, version_table: str) -> None:
    """Brings the tables from `revision` to the newest, inside the caller's transaction."""
    config = Config(attributes={"connection": connection, "version_table": version_table})
    config.set_main_option("script_location", "mdm.store:migrations")
    if revision not in {None, *(script.revision for script in ScriptDirectory.from_config(config).walk_revisions())}:
        raise MdmError(f"The database has format {revision}, which a newer release wrote. Upgrade this installation.")
    command.upgrade(config, "head")
