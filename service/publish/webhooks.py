"""Posts each stored event to a web address, signed as the Standard Webhooks specification says."""

import asyncio
import base64
import hmac
import logging
import ssl
import time
from collections.abc import Sequence

import httpx

from service.domain.publish_settings import WebhookSettings
from service.publish.feed import POLL_S, Feed, OutgoingEvent, on_stopping
from service.publish.link import (
    TIMEOUT_S,
    Link,
    LinkError,
    Publisher,
    PublishingService,
    tls_context,
)

FIRST_PAUSE_S, LONGEST_PAUSE_S = 0.5, 30.0
SAVE_S = 1.0
"""The position is saved this often, so a kill repeats about this much."""


def signature(key: bytes, message_id: str, timestamp: int, body: str) -> str:
    digest = hmac.digest(key, f"{message_id}.{timestamp}.{body}".encode(), "sha256")
    return f"v1,{base64.b64encode(digest).decode()}"


def webhook_publisher(name: str, settings: WebhookSettings) -> Publisher:
    """Check the settings at once, and return the task that posts."""
    tls = tls_context(settings, f"webhooks.{name}")
    # httpx logs each request's address, which may hold a token.
    for library in ("httpx", "httpcore"):
        logging.getLogger(library).setLevel(logging.WARNING)
    return lambda service: _Webhook(service, name, settings, tls).run()


class _Webhook:
    def __init__(
        self, service: PublishingService, name: str, settings: WebhookSettings, tls: ssl.SSLContext
    ) -> None:
        self._name, self._settings, self._store_id = name, settings, service.store.id
        self._feed = Feed(service.store, f"webhook.outbox.{name}", settings)
        self._link = Link(f"webhooks.{name}", FIRST_PAUSE_S, LONGEST_PAUSE_S)
        # Only the site file says where events go: no proxy variable does, and no redirect.
        self._http = httpx.AsyncClient(verify=tls, trust_env=False, timeout=None)
        self._saved_at = 0.0
        service.links.append(lambda: self._link.status(self._feed.sent_seq))

    async def run(self) -> None:
        try:
            async with self._http, on_stopping(self._catch_up):
                await self._link.keep(self._session)
        finally:
            await self._feed.save(self._feed.sent_seq)

    async def _session(self) -> None:
        while True:
            await self._catch_up()
            await asyncio.sleep(POLL_S)

    async def _catch_up(self) -> None:
        more = True
        while more:
            more = await self._feed.send_page(self._post, window=1)
            await self._save_if_due()

    async def _save_if_due(self) -> None:
        if time.monotonic() - self._saved_at >= SAVE_S:
            self._saved_at = time.monotonic()
            await self._feed.save(self._feed.sent_seq)

    async def _post(self, events: Sequence[OutgoingEvent]) -> None:
        (event,) = events
        await self._save_if_due()
        message_id, now = f"{self._store_id}-{event.seq}", int(time.time())
        headers = {
            "Content-Type": "application/json",
            "webhook-id": message_id,
            "webhook-timestamp": str(now),
            "webhook-signature": signature(
                self._settings.signing_key(), message_id, now, event.text
            ),
        }
        url = self._settings.url.get_secret_value()
        try:
            async with (
                asyncio.timeout(TIMEOUT_S),
                self._http.stream("POST", url, content=event.text, headers=headers) as answer,
            ):
                async for _ in answer.aiter_raw():  # to the end, or the connection is not reused
                    pass
        except TimeoutError:
            raise self._failure(f"no answer in {TIMEOUT_S:g} s", "Check the receiver.") from None
        except httpx.HTTPError as error:
            key = "ca_certificate" if "CERTIFICATE_VERIFY_FAILED" in str(error) else "url"
            remedy = f"Check webhooks.{self._name}.{key}, and that the receiver runs."
            raise self._failure(str(error) or type(error).__name__, remedy) from None
        if not answer.is_success:
            remedy = "It must answer 2xx, even to an event that it has no use for."
            raise self._failure(f"HTTP {answer.status_code} for event {event.seq}", remedy)
        self._link.works()

    def _failure(self, reason: str, remedy: str) -> LinkError:
        host = self._settings.address.hostname
        return LinkError(f"The webhook {self._name} at {host} cannot be used ({reason}). {remedy}")
