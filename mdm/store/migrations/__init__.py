"""Alembic migrations. `mdm.store.schema.REVISION` names the newest."""

from alembic import command
from alembic.config import Config
from alembic.script import ScriptDirectory
from sqlalchemy import Connection

from mdm.model.errors import MdmError

SCRIPTS = "mdm.store:migrations"


def revisions() -> set[str]:
    return {script.revision for script in ScriptDirectory.from_config(_config()).walk_revisions()}


def _config(**attributes: object) -> Config:
    config = Config(attributes=attributes)
    config.set_main_option("script_location", SCRIPTS)
    return config


def upgrade(connection: Connection, revision: str | None, version_table: str, to: str = "head") -> None:
    """Brings the tables from `revision` to the newest, inside the caller's transaction."""
    if revision not in {None, *revisions()}:
        raise MdmError(f"The database has format {revision}, which a newer release wrote. Upgrade this installation.")
    command.upgrade(_config(connection=connection, version_table=version_table), to)
