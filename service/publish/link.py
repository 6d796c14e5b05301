"""A connection to a broker or a receiver, made again after every failure."""

import asyncio
import logging
import random
import ssl
from collections.abc import Awaitable, Callable
from typing import Protocol

from capture.errors import InputError
from service.domain.events import Current, LinkStatus, Status
from service.domain.publish_settings import TlsSettings
from service.store import Store

TIMEOUT_S = 10.0
"""How long the other end may take to answer."""

log = logging.getLogger(__name__)


class PublishingService(Protocol):
    """What a publisher needs of the running service."""

    links: list[Callable[[], LinkStatus]]

    @property
    def store(self) -> Store: ...

    def status(self) -> Status: ...

    def workers(self) -> list[Current]: ...


Publisher = Callable[[PublishingService], Awaitable[None]]
"""Sends a service's events until it is cancelled."""


class LinkError(Exception):
    """The other end cannot be used at present. The message gives the cause and the remedy."""


class Link:
    def __init__(self, name: str, first_pause_s: float, longest_pause_s: float) -> None:
        self.name = name
        self.error: str | None = None
        """Why the other end cannot be used at present."""
        self._first_pause_s, self._longest_pause_s = first_pause_s, longest_pause_s
        self._pause_s = first_pause_s

    def status(self, sent_seq: int | None = None) -> LinkStatus:
        return LinkStatus(name=self.name, error=self.error, sent_seq=sent_seq)

    def works(self) -> None:
        """Note that the other end has done something for the session."""
        if self.error:
            log.info("The link %s works again.", self.name)
        self.error, self._pause_s = None, self._first_pause_s

    async def keep(self, session: Callable[[], Awaitable[None]]) -> None:
        """Run one session after another until cancelled. Each failure doubles the pause."""
        while True:
            try:
                await session()
            except LinkError as error:
                self._report(str(error))
            except Exception as error:
                log.exception("The link %s failed.", self.name)
                self._report(f"The link {self.name} failed ({type(error).__name__}); see the log.")
            # Unevenly, or every box would return at the same instant.
            await asyncio.sleep(self._pause_s * random.uniform(0.5, 1))
            self._pause_s = min(2 * self._pause_s, self._longest_pause_s)

    def _report(self, error: str) -> None:
        if error != self.error:
            log.warning("%s Nothing is lost: events wait in the store until it is back.", error)
        self.error = error


def tls_context(settings: TlsSettings, table: str) -> ssl.SSLContext:
    """Load the certificates that a table of the site file names."""
    keys = ["ca_certificate"]
    try:
        context = ssl.create_default_context(cafile=settings.ca_certificate)
        if settings.certificate:
            keys = ["certificate", "private_key"] if settings.private_key else ["certificate"]
            # Given a password, OpenSSL fails on an encrypted key instead of asking the terminal.
            context.load_cert_chain(settings.certificate, settings.private_key, password="")
    except OSError as error:
        files = " or ".join(f"{table}.{key}: {getattr(settings, key)}" for key in keys)
        raise InputError(
            f"{files} cannot be used ({error.strerror}). "
            "Name PEM files that this user may read, with no passphrase."
        ) from None
    return context
