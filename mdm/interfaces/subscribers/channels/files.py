"""A JSON Lines file for each batch, in a folder here or on an SFTP server. It appears whole or not at all."""

import io
import os
import posixpath
from datetime import UTC, datetime
from pathlib import Path

from pydantic_core import to_json

from mdm.connectors.sftp import sftp_client
from mdm.connectors.stores import FileAddress
from mdm.interfaces.subscribers.channel import Channel, DeliveryError
from mdm.interfaces.subscribers.messages import MessageBatch
from mdm.model.locations import scheme_of
from mdm.model.subscribers import Files
from mdm.services.replacing import sync_folder


class FilesChannel(Channel):
    def __init__(self, settings: Files, name: str, folder: Path) -> None:
        self._location, self._name, self._folder = settings.location, name, folder

    def send(self, batch: MessageBatch) -> None:
        self.deliver(b"".join(to_json(message) + b"\n" for message in batch.messages), "jsonl")

    def deliver(self, content: bytes, ending: str) -> None:
        # A try that breaks off leaves only this one hidden file, which the next overwrites.
        partial, name = f".{self._name}.part", f"{self._name}-{datetime.now(UTC):%Y%m%dT%H%M%S%f}Z.{ending}"
        (self._upload if scheme_of(self._location.path) == "sftp" else self._write)(content, partial, name)

    def _upload(self, content: bytes, partial: str, name: str) -> None:
        folder = FileAddress.of(self._location).path
        with sftp_client(self._location, self._folder) as client:
            try:
                try:
                    client.stat(folder)
                except FileNotFoundError:
                    client.mkdir(folder.rstrip("/"))
                client.putfo(io.BytesIO(content), posixpath.join(folder, partial))
                client.rename(posixpath.join(folder, partial), posixpath.join(folder, name))
            except (FileNotFoundError, PermissionError) as error:
                raise DeliveryError(f"{self._location.where} cannot be written to: {error.strerror}.") from None

    def _write(self, content: bytes, partial: str, name: str) -> None:
        folder = self._folder / Path(self._location.path.removeprefix("file://")).expanduser()
        try:
            # Outside the hub, a missing parent may be a disk that is not mounted.
            folder.mkdir(mode=0o700, parents=folder.resolve().is_relative_to(self._folder), exist_ok=True)
            with (folder / partial).open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            (folder / partial).rename(folder / name)
            sync_folder(folder)
        except OSError as error:
            raise DeliveryError(f"{folder} cannot be written to: {error.strerror}.") from None
