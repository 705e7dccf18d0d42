"""The hub's secret key, and the digests made with and without it."""

import hmac
import os
import secrets
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from tempfile import NamedTemporaryFile

from mdm.services.hub import Hub


def access_folder(hub: Hub) -> Path:
    (hub.folder / "access").mkdir(mode=0o700, exist_ok=True)
    return hub.folder / "access"


class HubKey:
    """Kept out of the database, so that whoever can write there still cannot forge the audit log."""

    def __init__(self, hub: Hub) -> None:
        path = access_folder(hub) / "key"
        if not path.exists():
            # Linked into place, so that processes which start together all get the same, whole key.
            with NamedTemporaryFile("w", dir=path.parent) as fresh, suppress(FileExistsError):
                print(secrets.token_hex(32), file=fresh, flush=True)
                os.fsync(fresh.fileno())
                os.link(fresh.name, path)
        self._keyed = hmac.new(path.read_bytes().strip(), digestmod="sha256")

    def sign(self, purpose: str, text: str) -> str:
        signer = self._keyed.copy()
        signer.update(f"{purpose}\n{text}".encode(errors="replace"))
        return signer.hexdigest()


def digest(text: str) -> str:
    return sha256(text.encode(errors="replace")).hexdigest()


def same(first: str, second: str) -> bool:
    return hmac.compare_digest(digest(first), digest(second))
