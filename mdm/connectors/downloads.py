"""One HTTP download, with retries. Credentials go only to the host that the source names."""

import time
from base64 import b64encode
from contextlib import closing, suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from pathlib import Path, PurePosixPath

import httpx

from mdm.connectors.archives import check_expansion
from mdm.connectors.tls import must_allow_clear_text, tls_context, untrusted
from mdm.model.errors import ConfigError, InputError, PassingError
from mdm.model.locations import Location

FIRST_WAIT = 0.5
_LONGEST_WAIT = 120
_MOST_REDIRECTS = 10
_PASSING = {408, 425, 429, 500, 502, 503, 504}
_EXTENSIONS = {"ndjson": ".jsonl", "jsonl": ".jsonl", "json": ".json", "csv": ".csv", "html": ".html", "xml": ".xml"}


@dataclass(frozen=True)
class Download:
    path: Path
    url: httpx.URL
    next_link: str | None
    charset: str | None
    headers: httpx.Headers


class NotFoundError(InputError):
    """The server answered 404."""


class _TryAgainError(Exception):
    def __init__(self, problem: str, wait: float = 0) -> None:
        super().__init__(problem)
        self.wait = wait


class Downloader:
    def __init__(self, location: Location, folder: Path) -> None:
        self._location, settings = location, location.connection
        try:
            self.start = httpx.URL(location.path)
        except httpx.InvalidURL:
            raise ConfigError(f"{location.where} is not a valid URL.") from None
        if self.start.scheme == "http":
            must_allow_clear_text(location, self.start.host)
        self._headers = {name: value.get_secret_value() for name, value in settings.headers.items()}
        if settings.token:
            self._headers["Authorization"] = f"Bearer {settings.token.get_secret_value()}"
        elif user := settings.user or self.start.username:
            pair = f"{user}:{settings.password.get_secret_value() if settings.password else ''}"
            self._headers["Authorization"] = f"Basic {b64encode(pair.encode()).decode()}"
        if not all(text.isascii() and text.isprintable() for pair in self._headers.items() for text in pair):
            raise ConfigError(f"{location.where}: a token or header has a line break or a character outside ASCII.")
        self.start = self.start.copy_with(userinfo=b"")
        self._client = httpx.Client(
            verify=tls_context(folder, settings.ca_file),
            timeout=settings.timeout_seconds,
            headers={"Accept-Encoding": "gzip"},
        )

    def close(self) -> None:
        self._client.close()

    def serves(self, url: httpx.URL) -> bool:
        """The source's host and port, or the same host with TLS."""
        upgraded = (url.scheme, url.port, self.start.port) == ("https", None, None)
        return url.host == self.start.host and (
            upgraded or (url.scheme, url.port) == (self.start.scheme, self.start.port)
        )

    def get(self, url: httpx.URL, scratch: Path) -> Download:
        attempt = 0
        while True:
            try:
                return self._once(url, scratch)
            except (httpx.InvalidURL, httpx.UnsupportedProtocol, httpx.LocalProtocolError):
                raise ConfigError(f"{self._location.where}: an address or header is not valid.") from None
            except (httpx.RequestError, _TryAgainError) as error:
                if "CERTIFICATE_VERIFY_FAILED" in str(error):
                    raise untrusted(self._location) from None
                asked = error.wait if isinstance(error, _TryAgainError) else 0
                if attempt == self._location.connection.retries or asked > _LONGEST_WAIT:
                    problem = (
                        error if isinstance(error, _TryAgainError) else f"no whole answer ({type(error).__name__})"
                    )
                    raise PassingError(f"{self._location.where}: {problem}, on try {attempt + 1}.") from None
                time.sleep(max(asked, min(FIRST_WAIT * 2**attempt, _LONGEST_WAIT)))
                attempt += 1

    def _once(self, url: httpx.URL, scratch: Path) -> Download:
        secrets = {name: value.get_secret_value() for name, value in self._location.connection.parameters.items()}
        for _ in range(_MOST_REDIRECTS):
            is_same_origin = self.serves(url)
            whole = url.copy_merge_params(secrets) if is_same_origin and secrets else url
            request = self._client.build_request("GET", whole, headers=self._headers if is_same_origin else None)
            with closing(self._client.send(request, stream=True)) as response:
                if not response.has_redirect_location:
                    self._check(response)
                    path, link = self._save(response, scratch), response.links.get("next", {}).get("url")
                    return Download(path, url, link, response.charset_encoding, response.headers)
                if (following := url.join(response.headers["Location"])).scheme not in ("https", url.scheme):
                    raise InputError(f"{self._location.where} redirects to an address that is not encrypted.")
                url = following
        raise InputError(f"{self._location.where} redirects more than {_MOST_REDIRECTS} times.")

    def _check(self, response: httpx.Response) -> None:
        answer = f"the server answered {response.status_code} {httpx.codes.get_reason_phrase(response.status_code)}"
        if response.status_code in _PASSING:
            asked = response.headers.get("Retry-After", "0")
            with suppress(ValueError, OverflowError):
                wait = float(asked) if asked.isdecimal() else parsedate_to_datetime(asked).timestamp() - time.time()
                raise _TryAgainError(answer, wait)
            raise _TryAgainError(answer)
        if response.status_code in (401, 403):
            raise ConfigError(f"{self._location.where}: {answer}. Check the connection's user, password or token.")
        if not response.is_success:
            fault = NotFoundError if response.status_code == 404 else InputError
            raise fault(f"{self._location.where}: {answer}. Check the address.")

    def _save(self, response: httpx.Response, scratch: Path) -> Path:
        kind = response.headers.get("Content-Type", "").partition(";")[0]
        stated = (extension for word, extension in _EXTENSIONS.items() if kind.endswith(word))
        name = PurePosixPath(response.url.path)
        extension = name.suffix if name.suffix[1:].isalnum() and len(name.suffix) < 9 else next(stated, "")
        with (path := scratch / f"download{extension}").open("wb") as file:
            for piece in response.iter_bytes():
                file.write(piece)
                check_expansion(self._location.where, response.num_bytes_downloaded, file.tell())
        return path
