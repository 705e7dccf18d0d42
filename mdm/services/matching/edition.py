"""Which code derived an index's keys, counts and golden values from its records."""

from functools import cache
from hashlib import blake2b
from importlib.metadata import version
from pathlib import Path

_PACKAGE = Path(__file__).parents[2]
_DERIVING = ("standardize/**/*", "match/**/*", "survive/**/*", "model/attributes.py")
_DATA_PACKAGES = ("babel", "google-i18n-address", "phonenumbers", "python-stdnum")
"""They hold the countries' formats, so a new version may read a value differently."""


@cache
def edition() -> str:
    """A digest of that code and its data. Unlike a version number, nobody can forget to raise it."""
    digest = blake2b(digest_size=16)
    for file in sorted(file for pattern in _DERIVING for file in _PACKAGE.glob(pattern)):
        if file.is_file() and file.parent.name != "__pycache__":
            digest.update(file.read_bytes())
    digest.update(" ".join(map(version, _DATA_PACKAGES)).encode())
    return digest.hexdigest()
