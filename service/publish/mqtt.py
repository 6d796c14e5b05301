"""Publishes each stored event on `workface/SOURCE/TYPE`, with retained state and a last will."""

import asyncio
import contextlib
import json
import ssl
import time
from collections.abc import Mapping, Sequence
from functools import partial
from urllib.parse import quote

from service.domain.publish_settings import MqttSettings
from service.publish.feed import POLL_S, Feed, OutgoingEvent, on_stopping
from service.publish.link import Link, Publisher, PublishingService, tls_context
from service.publish.mqtt_connection import MqttConnection, MqttMessage
from service.store import StoreFull

FIRST_PAUSE_S, LONGEST_PAUSE_S = 0.5, 10.0
WINDOW = 10
"""Messages in flight. Some brokers allow no more. Under MQTT 5 a broker can refuse one and take the
next, so there each event waits for the one before."""
EVENTS_A_SECOND = 500
"""The pace of a backlog. A broker drops what its subscribers cannot take in time."""
HOLD_S = 10.0
"""A broker acknowledges from memory. An event counts as sent once it has lived this much longer."""
SETTLE_S = 3.0
"""After an outage, how long subscribers get to come back before the backlog is sent."""
STATE_S = 0.5


def mqtt_publisher(settings: MqttSettings, *, is_hub: bool = False) -> Publisher:
    """Check the settings at once, and return the task that publishes."""
    tls = tls_context(settings, "mqtt") if (settings.url or "").startswith("mqtts:") else None

    async def publish(service: PublishingService) -> None:
        feed = Feed(service.store, f"mqtt.outbox.{settings.url}/{settings.prefix}", settings)
        link = Link("mqtt", FIRST_PAUSE_S, LONGEST_PAUSE_S)
        service.links.append(lambda: link.status(feed.sent_seq))
        await link.keep(lambda: _MqttSession(service, settings, tls, feed, link, is_hub).run())

    return publish


def topic(prefix: str, source: str, kind: str, *, is_hub: bool) -> str:
    """Percent-encode each name into one level, for the `+` wildcard. A hub has `BOX/CAMERA`."""
    levels = (
        "".join(c if c.isprintable() and c not in "/+#%" else quote(c, safe="") for c in name)
        for name in (source.split("/", 1) if is_hub else [source])
    )
    return "/".join([prefix, *levels, kind])


class _MqttSession:
    def __init__(
        self,
        service: PublishingService,
        settings: MqttSettings,
        tls: ssl.SSLContext | None,
        feed: Feed,
        link: Link,
        is_hub: bool,
    ) -> None:
        self._service, self._prefix, self._feed, self._link = service, settings.prefix, feed, link
        self._topic = partial(topic, settings.prefix, is_hub=is_hub)
        will = self._availability(online=False)
        self._connection = MqttConnection(settings, tls, service.store.id, will)
        self._retained_key = f"mqtt.retained.{settings.url}/{settings.prefix}"
        # The broker may still hold the state of a source that was renamed or removed since.
        retained = service.store.get(self._retained_key, list[str]) or []
        self._states: Mapping[str, str | None] = dict.fromkeys(retained)
        self._states_due = self._events_due = 0.0
        self._window = 1 if settings.protocol == "5" else WINDOW
        # What an earlier connection was given last may have died with the broker.
        self._held_seq = feed.sent_seq = feed.saved_seq
        self._held_since = time.monotonic()

    async def run(self) -> None:
        try:
            await self._connection.open()
            await self._connection.publish([self._availability(online=True)])
            async with on_stopping(self._farewell):
                if self._link.error or not self._feed.is_new:
                    await asyncio.sleep(SETTLE_S)
                while True:
                    more = await self._feed.send_page(self._publish_events, self._window)
                    if time.monotonic() >= self._states_due:
                        await self._publish_states()
                    if time.monotonic() - self._held_since >= HOLD_S:
                        await self._save_what_has_held()
                    self._link.works()
                    await asyncio.sleep(0 if more else POLL_S)
        finally:
            self._connection.close()

    async def _farewell(self) -> None:
        while await self._feed.send_page(self._publish_events, self._window):
            pass
        await self._publish_states()
        await self._connection.publish([self._availability(online=False)])
        await self._feed.save(self._feed.sent_seq)

    async def _publish_events(self, events: Sequence[OutgoingEvent]) -> None:
        # A sleep that overran is made up for, within a window.
        since = max(self._events_due, time.monotonic() - WINDOW / EVENTS_A_SECOND)
        self._events_due = since + len(events) / EVENTS_A_SECOND
        await self._connection.publish(
            [MqttMessage(self._topic(e.source, e.type), e.text) for e in events]
        )
        await asyncio.sleep(self._events_due - time.monotonic())

    async def _save_what_has_held(self) -> None:
        if self._held_seq != self._feed.saved_seq:
            await self._connection.publish([self._availability(online=True)])  # it still lives
            await self._feed.save(self._held_seq)
        self._held_seq, self._held_since = self._feed.sent_seq, time.monotonic()

    async def _publish_states(self) -> None:
        """Retain each source's state when it changes. An empty message clears one that is gone."""
        states = _states_of(self._service)
        changed = [
            MqttMessage(self._topic(name, "state"), text, retain=True)
            for name, text in (dict.fromkeys(self._states, "") | states).items()
            if text != self._states.get(name)
        ]
        for first in range(0, len(changed) or 1, WINDOW):
            await self._connection.publish(changed[first : first + WINDOW])
        if states.keys() != self._states.keys():
            with contextlib.suppress(StoreFull):
                await asyncio.to_thread(self._service.store.put, self._retained_key, list(states))
        self._states, self._states_due = states, time.monotonic() + STATE_S

    def _availability(self, *, online: bool) -> MqttMessage:
        body = {"online": online, "store_id": self._service.store.id}
        return MqttMessage(f"{self._prefix}/availability", _text("availability", body), retain=True)


def _states_of(service: PublishingService) -> dict[str, str]:
    """Leave out times and rates, or a state would never stop changing."""
    sources = service.status().sources
    crews: dict[str, list[object]] = {source.name: [] for source in sources}
    for worker in service.workers():
        doing = worker.model_dump(include={"worker", "activity", "category", "zone"})
        crews.setdefault(worker.source, []).append(doing)
    return {
        each.name: _text(
            "state",
            {
                "source": each.name,
                "state": each.state,
                "error": each.error,
                "workers": crews[each.name],
            },
        )
        for each in sources
    }


def _text(kind: str, body: object) -> str:
    return json.dumps({"type": kind, kind: body}, separators=(",", ":"))
