"""A connection to the broker that is made again, for as long as it takes."""

import asyncio
import contextlib
import logging
import random
import ssl
from collections.abc import Awaitable, Callable

from capture.errors import InputError
from service.domain.events import SourceStatus
from service.domain.fleet_settings import FleetSettings
from service.publish.fleet.nats_client import Client, errors, jetstream_errors

TIMEOUT_S = 10.0
_LONGEST_PAUSE_HEARTBEATS = 8

log = logging.getLogger(__name__)


def _tls_context(settings: FleetSettings) -> ssl.SSLContext:
    key = "ca_certificate"
    try:
        context = ssl.create_default_context(cafile=settings.ca_certificate)
        if settings.certificate:
            key = "certificate"
            # Given a password, OpenSSL fails on an encrypted key instead of asking the terminal.
            context.load_cert_chain(settings.certificate, settings.private_key, password="")
    except OSError as error:
        raise InputError(
            f"fleet.{key}: {getattr(settings, key)} cannot be used ({error.strerror}). "
            "Name PEM files that this user may read, with no passphrase."
        ) from None
    return context


class Link:
    def __init__(self, settings: FleetSettings, inbox: str) -> None:
        """Replies come to subjects under `inbox`."""
        if settings.broker is None:
            raise InputError(
                "No broker is named. Set fleet.broker in the site file, or WORKFACE_FLEET__BROKER, "
                "to an address such as tls://broker.example:4222."
            )
        self.fault: str | None = None
        """Why the broker cannot be used at present."""
        self.on_change: Callable[[], None] = lambda: None
        self._settings, self._address, self._inbox = settings, settings.broker, inbox
        self._tls = _tls_context(settings) if settings.uses_tls else None
        self._refusal: Exception | None = None
        self._failures = 0

    async def keep(self, session: Callable[[Client], Awaitable[None]]) -> None:
        """Runs `session` on one connection after another, until cancelled."""
        task = asyncio.create_task(self._reconnect_for_ever(session))
        try:
            await asyncio.shield(task)
        finally:
            # The client's time-outs swallow a cancellation that comes together with an answer.
            while not task.done():
                task.cancel()
                await asyncio.wait([task], timeout=1)

    async def _reconnect_for_ever(self, session: Callable[[Client], Awaitable[None]]) -> None:
        while True:
            client = Client()
            try:
                await self._connect(client)
                await session(client)
            except (errors.Error, OSError) as error:
                self._report(self._refusal or error)
            except Exception as error:
                log.exception("The exchange with the broker failed")
                self._report(error)
            finally:
                with contextlib.suppress(Exception):  # it may be half open, or half closed
                    await asyncio.wait_for(client.close(), 2)
            self._failures += 1
            heartbeats = min(2 ** min(self._failures - 1, 10), _LONGEST_PAUSE_HEARTBEATS)
            # Unevenly, or every box would return at the same instant.
            await asyncio.sleep(heartbeats * self._settings.heartbeat_s * random.uniform(0.5, 1))

    def as_sources(self) -> dict[str, SourceStatus]:
        """Trouble shows as a failed source, and so in the status, the metrics and the dashboard."""
        if self.fault is None:
            return {}
        return {"broker": SourceStatus(name="broker", state="failed", live=True, error=self.fault)}

    def works(self) -> None:
        """A session calls this once the broker has done something for it."""
        if self.fault:
            log.info("The broker %s works again", self._address)
        self.fault, self._failures, self._refusal = None, 0, None
        self.on_change()

    async def _connect(self, client: Client) -> None:
        self._refusal = None
        password = self._settings.password
        await client.connect(
            self._address,
            user=self._settings.user,
            password=password.get_secret_value() if password else None,
            tls=self._tls,
            inbox_prefix=self._inbox,
            allow_reconnect=False,
            connect_timeout=round(TIMEOUT_S),
            ping_interval=20,
            error_cb=self._on_error,
        )

    async def _on_error(self, error: Exception) -> None:
        # A forbidden request only times out; its reason arrives here.
        if "violation" in str(error).lower():
            self._refusal = error

    def _report(self, error: Exception) -> None:
        reason = str(error).removeprefix("nats: ") or type(error).__name__
        if isinstance(error, jetstream_errors.NoStreamResponseError):
            remedy = "Start `workface hub` on it once."
        elif "violation" in reason.lower():
            remedy = "Check fleet.user and fleet.password, and what the broker lets them do."
        elif isinstance(error, ssl.SSLError):
            remedy = "Check fleet.ca_certificate, and that the certificate names this host."
        else:
            remedy = "Check fleet.broker, and that it runs with JetStream on."
        fault = f"The broker {self._address} cannot be used ({reason}). {remedy}"
        if fault != self.fault:
            log.warning("%s Nothing is lost: boxes keep their events until it is back.", fault)
        self.fault = fault
        self.on_change()
