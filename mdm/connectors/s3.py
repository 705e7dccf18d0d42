"""S3, and the stores that speak its protocol."""

import os
import posixpath
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import boto3
from botocore import exceptions
from botocore.config import Config
from fsspec import AbstractFileSystem

from mdm.connectors.stores import Store
from mdm.connectors.tls import must_allow_clear_text, untrusted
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
            # The environment or a profile may have named the endpoint.
            if (endpoint := urlsplit(s3.meta.endpoint_url)).scheme == "http":
                must_allow_clear_text(location, endpoint.hostname or "")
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


class _Bucket(AbstractFileSystem):  # type: ignore[misc]
    """s3fs would hold boto3 back to the few versions that aiobotocore allows."""

    cachable = False

    def __init__(self, client: Any, name: str) -> None:
        super().__init__()
        self._client, self._name = client, name

    def info(self, path: str) -> dict[str, Any]:
        try:
            if path and not path.endswith("/"):
                head = self._client.head_object(Bucket=self._name, Key=path)
                return {"type": "file", "size": head["ContentLength"], "mtime": head["LastModified"]}
        except exceptions.ClientError as error:
            if error.response["ResponseMetadata"]["HTTPStatusCode"] != 404:
                raise
        raise FileNotFoundError(path)

    def ls(self, path: str, detail: bool = False) -> list[str]:
        keys = self._pages(path, Delimiter="/").search("[Contents[].Key, CommonPrefixes[].Prefix][]")
        return [key.rstrip("/") for key in keys if key and key != posixpath.join(path, "")]

    def get_file(self, key: str, copy: str) -> None:
        with Path(copy).open("wb") as file:
            file.writelines(self._client.get_object(Bucket=self._name, Key=key)["Body"].iter_chunks(1 << 20))

    def put_file(self, file: str, key: str) -> None:
        with Path(file).open("rb") as content:
            self._client.upload_fileobj(content, self._name, key)

    def rm(self, path: str, recursive: bool) -> None:
        for page in self._pages(path):
            if keys := [{"Key": item["Key"]} for item in page.get("Contents", [])]:
                # S3 answers 200 even where it has kept some.
                for kept in self._client.delete_objects(Bucket=self._name, Delete={"Objects": keys}).get("Errors", ()):
                    fault = ConfigError if kept["Code"] == "AccessDenied" else PassingError
                    where = f"s3://{self._name}/{kept['Key']}"
                    raise fault(f"{where} holds personal data, and cannot be deleted: {kept['Code']}.")

    def _pages(self, folder: str, **options: str) -> Any:
        listing = self._client.get_paginator("list_objects_v2")
        return listing.paginate(Bucket=self._name, Prefix=posixpath.join(folder, ""), **options)


@contextmanager
def open_store(location: Location, folder: Path) -> Iterator[Store]:
    bucket, _, pattern = location.path.partition("://")[2].partition("/")
    with s3_client(location, folder) as client:
        # An object appears only when it is whole.
        yield Store(_Bucket(client, bucket), pattern, f"s3://{bucket}", settle_seconds=0)
