"""Follows the WebSocket stream, and resumes it where it broke off."""

import json
import logging
import ssl
import time
from collections.abc import Generator
from typing import Any

from websockets.exceptions import InvalidStatus, WebSocketException
from websockets.sync.client import ClientConnection, connect

from workface_client.connection import Connection, certificate_error, http_error
from workface_client.shapes import StreamEvent

log = logging.getLogger("workface_client")

FIRST_RETRY_S = 0.25
LONGEST_RETRY_S = 10.0
_GOODBYE_S = 0.1
"""The service's answer to a close waits behind unread events, and is of no use to a reader."""


def follow(
    connection: Connection, after: int | None, store_id: str | None, *, passing: bool, pose: bool
) -> Generator[StreamEvent, None, None]:
    retry_s = FIRST_RETRY_S
    while True:
        try:
            for event in _one_connection(connection, after, pose):
                if event["type"] == "hello":
                    hello = event["hello"]
                    same_store, store_id = store_id in (None, hello["store_id"]), hello["store_id"]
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
                if isinstance(seq := event.get("seq"), int):
                    after = seq
                if seq or passing or event["type"] == "pose":
                    yield event
        except ssl.SSLCertVerificationError as error:
            raise certificate_error(error) from None
        except (OSError, WebSocketException) as error:
            log.warning("No link to the service (%s); trying again in %g s.", error, retry_s)
        time.sleep(retry_s)
        retry_s = min(2 * retry_s, LONGEST_RETRY_S)


class _Socket(ClientConnection):
    """Turns a refusal into our own error, since newer `websockets` would follow a redirect."""

    def handshake(self, *arguments: Any, **options: Any) -> None:
        try:
            super().handshake(*arguments, **options)
        except InvalidStatus as error:
            raise http_error(error.response.status_code, bytes(error.response.body)) from None


def _one_connection(
    connection: Connection, after: int | None, pose: bool
) -> Generator[StreamEvent, None, None]:
    with connect(
        connection.socket_url({"pose": pose, "after": after}),
        additional_headers=connection.headers,
        ssl=connection.tls,
        proxy=None,
        max_size=None,
        close_timeout=_GOODBYE_S,
        create_connection=_Socket,
    ) as socket:
        yield from map(json.loads, socket)
