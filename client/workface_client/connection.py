"""The service's address, token and certificate, and one HTTP request to it."""

import contextlib
import json
import ssl
from collections.abc import Iterator, Mapping
from datetime import date
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection
from pathlib import Path
from urllib.parse import quote, urlencode, urlsplit

_CHUNK = 1 << 16


class Refused(Exception):
    """Trying again cannot help: the address, token, certificate or a parameter is wrong."""


class Unavailable(ConnectionError):
    """The service did not answer, or failed. Trying again may help."""


def http_error(status: int, body: bytes) -> Refused | Unavailable:
    """A proxy answers 5xx while the service restarts, and 429 passes."""
    reason = body.decode(errors="replace")
    with contextlib.suppress(ValueError, KeyError, TypeError):
        reason = json.loads(body)["detail"]
    return (Refused if status < 500 and status != 429 else Unavailable)(f"HTTP {status}: {reason}")


def certificate_error(error: ssl.SSLCertVerificationError) -> Refused:
    return Refused(f"{error.verify_message}. Pass the box's certificate.")


class Connection:
    """It uses no proxy and follows no redirect, so the token goes to this address alone."""

    def __init__(
        self, url: str, token: str | None, certificate: Path | str | None, timeout_s: float
    ) -> None:
        self._address = urlsplit(url)
        if self._address.scheme not in ("http", "https") or not self._address.hostname:
            raise ValueError("Give the dashboard's address, such as http://127.0.0.1:8000.")
        secure = self._address.scheme == "https"
        self.tls = ssl.create_default_context(cafile=certificate) if secure else None
        self.headers = {"Authorization": f"Bearer {token.strip()}"} if token else {}
        self._timeout_s = timeout_s

    def socket_url(self, query: Mapping[str, object]) -> str:
        scheme = "wss" if self.tls else "ws"
        return f"{scheme}://{self._address.netloc}{self._target('stream', query)}"

    def read(self, route: str, query: Mapping[str, object]) -> Iterator[bytes]:
        """Yield the body of a GET request in chunks."""
        host, timeout = self._address.netloc, self._timeout_s
        link = (
            HTTPSConnection(host, timeout=timeout, context=self.tls)
            if self.tls
            else HTTPConnection(host, timeout=timeout)
        )
        try:
            with contextlib.closing(link):
                link.request("GET", self._target(route, query), headers=self.headers)
                answer: HTTPResponse = link.getresponse()
                if answer.status != 200:
                    raise http_error(answer.status, answer.read(_CHUNK))
                yield from iter(lambda: answer.read(_CHUNK), b"")
                if answer.length:
                    raise Unavailable(f"The answer from {host} was cut short.")
        except ssl.SSLCertVerificationError as error:
            raise certificate_error(error) from None
        except Unavailable:
            raise
        except (OSError, HTTPException) as error:
            raise Unavailable(f"No answer from {host}: {error}") from error

    def _target(self, route: str, query: Mapping[str, object]) -> str:
        given = {
            name: value.isoformat() if isinstance(value, date) else value
            for name, value in query.items()
            if value is not None
        }
        base = self._address.path.rstrip("/")
        return f"{base}/api/v1/{quote(route)}?{urlencode(given, doseq=True)}"
