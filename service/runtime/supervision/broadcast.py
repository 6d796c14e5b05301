"""Hands events to subscribers. Publishing never waits for any of them."""

import asyncio
import contextlib
from collections.abc import Hashable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

from service.domain.events import Current, Pose, Status, Stored, event_json
from service.store import Store
from service.store.event_pages import stream_text

Texts = list[tuple[int, str]]

# A subscriber further behind than this holds nothing in memory and reads from the store.
BACKLOG = 1000
CATCH_UP_PAGE = 500
# Passing events go to this many subscribers in one turn of the event loop. A stored event, which
# goes to all at once, then never waits behind a whole crowd's worth of them.
PASSING_AT_ONCE = 8


def keyed_texts(bodies: Sequence[Current | Pose | Status]) -> dict[Hashable, str]:
    """Serialise passing events, keyed so that a newer one replaces the older of its kind."""
    return {
        None if isinstance(body, Status) else (type(body), body.source, body.worker): event_json(
            body
        )
        for body in bodies
    }


class Subscription:
    """Stored events come once each and in order. Of passing ones, only the newest of each."""

    def __init__(self, broadcast: "Broadcast", after: int, *, pose: bool) -> None:
        self.wants_pose = pose
        self._broadcast = broadcast
        self._cursor = after
        self._behind = True
        self._stored: Texts = []
        self._passing: dict[Hashable, str] = {}
        self._news = asyncio.Event()

    def offer_stored(self, texts: Texts) -> None:
        if len(self._stored) + len(texts) > BACKLOG:
            self._stored, self._behind = [], True
        else:
            self._stored += texts
        self._news.set()

    def offer_passing(self, texts: dict[Hashable, str]) -> None:
        if len(self._passing) > BACKLOG:  # mostly of workers who have long left
            self._passing.clear()
        self._passing.update(texts)
        self._news.set()

    async def take(self) -> tuple[Texts, list[str]]:
        """Waits for news, and returns the stored and the passing."""
        if not self._behind:
            await self._news.wait()
        self._news.clear()
        stored = [entry for entry in self._stored if entry[0] > self._cursor]
        passing, self._stored, self._passing = self._passing, [], {}
        if self._behind or (stored and stored[-1][0] - self._cursor != len(stored)):
            self._behind = False
            stored = await self._broadcast.read(self._cursor)
            self._behind |= len(stored) == CATCH_UP_PAGE
        if stored:
            self._cursor = stored[-1][0]
        if self._behind:
            # So that a status of `finished` never overtakes the segments that led to it.
            passing, self._passing = {}, passing | self._passing
        return stored, list(passing.values())


class Broadcast:
    def __init__(self, store: Store) -> None:
        self.subscribers = 0
        self.pose_subscribers = 0
        self._store = store
        self._subscriptions: set[Subscription] = set()
        self._due: dict[Subscription, dict[Hashable, str]] = {}
        """Passing events that wait for their subscribers' turns, in order."""
        self._loop: asyncio.AbstractEventLoop | None = None
        # One thread, so that a crowd catching up cannot starve recognition of the interpreter.
        self._reader = ThreadPoolExecutor(1, "catch-up")
        store.on_stored = self._publish_stored

    def publish(self, bodies: Sequence[Current] | Sequence[Pose] | Sequence[Status]) -> None:
        """Offer passing events of one kind to every subscriber, from any thread."""
        if bodies and self._loop and self._subscriptions:
            texts = keyed_texts(bodies)
            self._loop.call_soon_threadsafe(self._offer_passing, texts, type(bodies[0]) is Pose)

    @contextlib.contextmanager
    def subscribe(self, after: int, *, pose: bool = False) -> Iterator[Subscription]:
        self._loop = asyncio.get_running_loop()
        subscription = Subscription(self, after, pose=pose)
        self._subscriptions.add(subscription)
        self.subscribers += 1
        self.pose_subscribers += pose
        try:
            yield subscription
        finally:
            self._subscriptions.remove(subscription)
            self.subscribers -= 1
            self.pose_subscribers -= pose

    async def read(self, after: int) -> Texts:
        return await asyncio.get_running_loop().run_in_executor(self._reader, self._read, after)

    def close(self) -> None:
        self._loop = None
        self._reader.shutdown(cancel_futures=True)

    def _read(self, after: int) -> Texts:
        page = self._store.event_fields_after(after, CATCH_UP_PAGE)
        return [(event[0], stream_text(*event)) for event in page]

    def _publish_stored(self, events: Sequence[tuple[int, Stored]]) -> None:
        if self._loop and self._subscriptions:
            texts = [(seq, event_json(event, seq)) for seq, event in events]
            self._loop.call_soon_threadsafe(self._offer_stored, texts)

    def _offer_stored(self, texts: Texts) -> None:
        for subscription in self._subscriptions:
            subscription.offer_stored(texts)

    def _offer_passing(self, texts: dict[Hashable, str], are_poses: bool) -> None:
        was_idle = not self._due
        for subscription in self._subscriptions:
            if subscription.wants_pose or not are_poses:
                self._due.setdefault(subscription, {}).update(texts)
        if was_idle:
            self._offer_due()

    def _offer_due(self) -> None:
        for subscription in list(islice(self._due, PASSING_AT_ONCE)):
            subscription.offer_passing(self._due.pop(subscription))
        if self._due:
            asyncio.get_running_loop().call_soon(self._offer_due)
