"""S3, and the stores that speak its protocol."""

import os
import posixpath
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import boto3
from botocore import exceptions
from botocore.config import Config

from mdm.connectors.stores import RemoteFile, Store
from mdm.connectors.tls import untrusted
from mdm.model.errors import ConfigError, InputError, PassingError
from mdm.model.locations import Location

_DROPPED = (exceptions.ConnectionError, exceptions.HTTPClientError, exceptions.IncompleteReadError)


def _session(location: Location) -> Any:
    """Left to itself, boto3 would end by asking a metadata address for keys: a host that the user never named."""
    settings = location.connection
    if settings.access_key and settings.secret_key:
        token = settings.token.get_secret_value() if settings.token else None
        return boto3.Session(settings.access_key, settings.secret_key.get_secret_value(), token, settings.region)
    if settings.profile:
        return boto3.Session(profile_name=settings.profile, region_name=settings.region)
    keys = [os.environ.get(f"AWS_{name}") for name in ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY", "SESSION_TOKEN")]
    if settings.access_key or not all(keys[:2]):
        raise ConfigError(
            f"{location.where} needs the connection's access_key and secret_key, or its profile, "
            "or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY in the environment."
        )
    return boto3.Session(*keys, settings.region)


@contextmanager
def s3_client(location: Location, folder: Path) -> Iterator[Any]:
    """Whatever goes wrong with the connection, inside the block too, comes out as an `MdmError`."""
    settings = location.connection
    config = Config(
        connect_timeout=settings.timeout_seconds,
        read_timeout=settings.timeout_seconds,
        retries={"mode": "standard", "max_attempts": settings.retries},
        defaults_mode="legacy",
    )
    if settings.endpoint and not settings.endpoint.startswith(("https://", "http://")):
        raise ConfigError(f"{location.where}: the connection's endpoint should start with https://.")
    verify = str(folder / settings.ca_file) if settings.ca_file else None
    try:
        with closing(
            _session(location).client("s3", endpoint_url=settings.endpoint, verify=verify, config=config)
        ) as s3:
            yield s3
    except _DROPPED as error:
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            raise untrusted(location) from None
        raise PassingError(f"{location.where}: the connection failed ({type(error).__name__}).") from None
    except exceptions.ClientError as error:
        code, status = error.response["Error"].get("Code"), error.response["ResponseMetadata"]["HTTPStatusCode"]
        if status >= 500 or status == 429 or code == "RequestTimeout":
            raise PassingError(f"{location.where}: the server answered {code}.") from None
        raise InputError(f"{location.where}: the server answered {code}. Check the bucket, region and keys.") from None
    except exceptions.BotoCoreError as error:
        raise ConfigError(f"{location.where}: {error}") from None


class _S3Store(Store):
    settle_seconds = 0  # An object appears only when it is whole.

    def __init__(self, location: Location, client: Any) -> None:
        self._bucket, _, pattern = location.path.partition("://")[2].partition("/")
        super().__init__(pattern)
        self._client = client

    def file(self, name: str) -> RemoteFile | None:
        try:
            head = name and not name.endswith("/") and self._client.head_object(Bucket=self._bucket, Key=name)
        except exceptions.ClientError as error:
            if error.response["ResponseMetadata"]["HTTPStatusCode"] != 404:
                raise
            return None
        return RemoteFile(name=name, size=head["ContentLength"], modified=head["LastModified"]) if head else None

    def names(self, folder: str) -> list[str]:
        prefix = posixpath.join(folder, "")
        pages = self._client.get_paginator("list_objects_v2").paginate(
            Bucket=self._bucket, Prefix=prefix, Delimiter="/"
        )
        keys = pages.search("[Contents[].Key, CommonPrefixes[].Prefix][]")
        return [name for key in keys if key and (name := key.removeprefix(prefix).rstrip("/"))]

    def fetch(self, name: str, scratch: Path) -> Path:
        with (copy := scratch / posixpath.basename(name)).open("wb") as file:
            file.writelines(self._client.get_object(Bucket=self._bucket, Key=name)["Body"].iter_chunks(1 << 20))
        return copy

    def label(self, name: str) -> str:
        return f"s3://{self._bucket}/{name}"


@contextmanager
def open_store(location: Location, folder: Path) -> Iterator[Store]:
    with s3_client(location, folder) as client:
        yield _S3Store(location, client)
