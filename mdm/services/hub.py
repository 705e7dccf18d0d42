"""A hub: one folder with `mdm.yaml`, its working files and, by default, its database."""

import json
import os
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from mdm.model.config import HubConfig
from mdm.model.errors import ConfigError
from mdm.model.operations import Operations
from mdm.model.plugins import use_hub_folder

CONFIG_NAME = "mdm.yaml"
SECRETS_NAME = ".env"
COPY_MARK = "is-a-copy"
"""A file in a hub that was restored beside its original."""
_PASSWORD = "MDM_DATABASE_PASSWORD"
_SQLITE = "sqlite:///"
_DATABASE = re.compile(r"(?m)^database:.*$")


@dataclass(frozen=True)
class Hub:
    folder: Path
    config: HubConfig

    @classmethod
    def open(cls, folder: Path | str) -> "Hub":
        folder = Path(folder).resolve()
        if not (folder / CONFIG_NAME).is_file():
            raise ConfigError(
                f"{folder} is not a hub: it has no {CONFIG_NAME}. "
                "Make one with `mdm init DIR FILE...`, or name one with `mdm --hub DIR`."
            )
        return cls(folder, read_config(folder / CONFIG_NAME))

    @property
    def work(self) -> Path:
        """The folder of the stages' files, which others cannot enter whatever the caller's umask."""
        return self._private("work")

    @property
    def reports(self) -> Path:
        return self._private("reports")

    @cached_property
    def database_url(self) -> str:
        url = self.config.database or f"{_SQLITE}index.db"
        return f"{_SQLITE}{self.folder / url.removeprefix(_SQLITE)}" if url.startswith(_SQLITE) else url

    def with_database(self, url: str) -> "Hub":
        """Records the URL in `mdm.yaml`, and its password apart from it."""
        set_database(self.folder, url)
        return Hub.open(self.folder)

    def _private(self, name: str) -> Path:
        (self.folder / name).mkdir(mode=0o700, exist_ok=True)
        return self.folder / name


def read_config(path: Path) -> HubConfig:
    """Reads an `mdm.yaml`. Its `${NAMES}` come from the environment, or else from the `.env` file beside it."""
    from mdm.model.config_file import parse_config
    from mdm.services.config_check import check_config
    from mdm.services.country_filters import with_country_codes

    text = _text(path)
    use_hub_folder(path.resolve().parent)
    config = with_country_codes(parse_config(text, path, _environment(path), check_config).pinned())
    if any(lookup.path for lookup in config.lookups.values()):
        from mdm.services.lookups import with_lookups

        return with_lookups(config)
    return config


def read_operations(path: Path) -> Operations:
    """That section alone, so that a mistake elsewhere in the file can still be notified."""
    from mdm.model.config_file import parse_operations

    return parse_operations(_text(path), path, _environment(path))


def _text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def _environment(path: Path) -> dict[str, str]:
    if not (path.parent / SECRETS_NAME).is_file():
        return dict(os.environ)
    from dotenv import dotenv_values

    stored = dotenv_values(path.parent / SECRETS_NAME, interpolate=False)
    return {name: value for name, value in stored.items() if value is not None} | dict(os.environ)


def written_database(folder: Path) -> str:
    """The line of `mdm.yaml` that names the database, as it is written. Empty if there is none."""
    found = _DATABASE.search(_text(folder / CONFIG_NAME)) if (folder / CONFIG_NAME).is_file() else None
    return found[0] if found else ""


def set_database(folder: Path, url: str | None, line: str = "") -> None:
    """Writes the setting for a URL or, with none, the line that is given."""
    path, line = folder / CONFIG_NAME, line if url is None else database_line(folder, url)
    text, replaced = _DATABASE.subn(lambda _: line, path.read_text("utf-8"))
    path.write_text(text if replaced or not line else f"{text.rstrip()}\n{line}\n", "utf-8")


def database_line(folder: Path, url: str) -> str:
    """The `database` setting for a URL. A password in it moves to the hub's `.env`, so `mdm.yaml` can be shared."""
    if not re.match(r"(sqlite:///.|postgres(ql)?(\+psycopg)?://)", url):
        raise ConfigError("--database takes postgresql://USER:PASSWORD@HOST/NAME or sqlite:///FILE.")
    if url.startswith(_SQLITE):
        url = f"{_SQLITE}{Path(url.removeprefix(_SQLITE)).resolve()}"
    elif (password := password_in(url)) and not password.startswith("${"):
        from dotenv import set_key

        (folder / SECRETS_NAME).touch(mode=0o600)
        set_key(folder / SECRETS_NAME, _PASSWORD, password)
        url = url.replace(f":{password}@", f":${{{_PASSWORD}}}@", 1).replace(
            f"password={password}", f"password=${{{_PASSWORD}}}", 1
        )
    return f"database: {json.dumps(url, ensure_ascii=False)}"


def password_in(url: str) -> str | None:
    found = re.match(r"[^/\s]*://[^:/]*:(?!\d+/)(.*)@", url) or re.search(r"://.*[?&]password=([^&]*)", url)
    return found[1] if found else None
