"""Follows a running service's events, through lost links and restarts.

from service.client import Client

for event in Client("http://127.0.0.1:8000").events(after=0):
    if event["type"] == "segment":
        print(event["seq"], event["segment"]["activity"])
"""

import json
import logging
import ssl
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urlsplit

from websockets.exceptions import InvalidStatus, WebSocketException
from websockets.sync.client import connect

log = logging.getLogger(__name__)

FIRST_RETRY_S = 0.25
LONGEST_RETRY_S = 10.0
_GOODBYE_S = 0.1
"""The service's answer to a close waits behind unread events, and is of no use to a reader."""

Event = dict[str, Any]


class Refused(Exception):
    """Trying again cannot help: the address, token or certificate is wrong."""


class Client:
    """`certificate` is a file to trust, such as the one that a box made for itself."""

    def __init__(
        self, url: str, *, token: str | None = None, certificate: Path | str | None = None
    ) -> None:
        address = urlsplit(url)
        if address.scheme not in ("http", "https") or not address.hostname:
            raise ValueError("Give the dashboard's address, such as http://127.0.0.1:8000.")
        secure = address.scheme == "https"
        self._stream = f"{'wss' if secure else 'ws'}://{address.netloc}{address.path.rstrip('/')}/api/v1/stream"
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._tls = ssl.create_default_context(cafile=certificate) if secure else None

    def events(
        self,
        after: int | None = None,
        *,
        store_id: str | None = None,
        passing: bool = False,
        pose: bool = False,
    ) -> Iterator[Event]:
        """Yields each stored event once and in order, from `after` or from now, without end.

        `store_id` says which store `after` counts in. If the service has another store, or gets
        one, that is read from its start. `passing` adds `hello`, `current` and `status` events.
        """
        retry_s = FIRST_RETRY_S
        while True:
            try:
                for event in self._one_connection(after, pose):
                    if hello := event.get("hello"):
                        same_store = store_id in (None, hello["store_id"])
                        store_id = hello["store_id"]
                        if after is None:
                            after = hello["newest_seq"]
                        elif not same_store:
                            log.warning("The service has a new store; reading it from its start.")
                            after = 0
                            break
                        elif after > hello["newest_seq"]:
                            log.warning("The store is behind event %d, as after a restore.", after)
                            after = hello["newest_seq"]
                        elif after and (hello["oldest_seq"] or 0) > after + 1:
                            log.warning("Events after %d have been deleted from the store.", after)
                        retry_s = FIRST_RETRY_S
                    after = event.get("seq", after)
                    if "seq" in event or passing or event["type"] == "pose":
                        yield event
            except ssl.SSLCertVerificationError as error:
                raise Refused(f"{error.verify_message}. Pass the box's certificate.") from None
            except (OSError, WebSocketException) as error:
                if isinstance(error, InvalidStatus) and _is_final(error.response.status_code):
                    reason = bytes(error.response.body).decode(errors="replace")
                    raise Refused(f"HTTP {error.response.status_code} {reason}") from None
                log.warning("No link to the service (%s); trying again in %g s.", error, retry_s)
            time.sleep(retry_s)
            retry_s = min(2 * retry_s, LONGEST_RETRY_S)

    def _one_connection(self, after: int | None, pose: bool) -> Iterator[Event]:
        query = urlencode({"pose": pose} | ({} if after is None else {"after": after}))
        address = f"{self._stream}?{query}"
        with connect(
            address,
            additional_headers=self._headers,
            ssl=self._tls,
            proxy=None,
            close_timeout=_GOODBYE_S,
        ) as socket:
            yield from map(json.loads, socket)


def _is_final(status: int) -> bool:
    """A proxy answers 5xx while the service restarts, and 429 passes."""
    return status < 500 and status != 429
