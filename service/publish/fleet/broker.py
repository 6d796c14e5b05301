"""The connection to the NATS broker."""

import asyncio
import contextlib
import ssl
from collections.abc import Awaitable, Callable

from nats import errors
from nats.aio.client import Client
from nats.js.errors import NoStreamResponseError

from capture.errors import InputError
from service.domain.fleet_settings import FleetSettings
from service.publish.link import TIMEOUT_S, Link, LinkError, tls_context

_LONGEST_PAUSE_HEARTBEATS = 8


class NatsLink(Link):
    def __init__(self, settings: FleetSettings, inbox: str) -> None:
        """Replies come to subjects under `inbox`."""
        if settings.broker is None:
            raise InputError(
                "No broker is named. Set fleet.broker in the site file, or WORKFACE_FLEET__BROKER, "
                "to an address such as tls://broker.example:4222."
            )
        pause_s = settings.heartbeat_s
        super().__init__("broker", pause_s, _LONGEST_PAUSE_HEARTBEATS * pause_s)
        self._settings, self._address, self._inbox = settings, settings.broker, inbox
        self._tls = tls_context(settings, "fleet") if settings.uses_tls else None

    async def keep_connected(self, session: Callable[[Client], Awaitable[None]]) -> None:
        """Run `session` on one connection after another, until cancelled."""
        task = asyncio.create_task(self.keep(lambda: self._one_connection(session)))
        try:
            await asyncio.shield(task)
        finally:
            # The client's time-outs swallow a cancellation that comes together with an answer.
            while not task.done():
                task.cancel()
                await asyncio.wait([task], timeout=1)

    async def _one_connection(self, session: Callable[[Client], Awaitable[None]]) -> None:
        client, password = Client(), self._settings.password
        refusal: Exception | None = None

        async def on_error(error: Exception) -> None:
            # A forbidden request only times out; its reason arrives here.
            nonlocal refusal
            refusal = error if "violation" in str(error).lower() else refusal

        try:
            await client.connect(
                self._address,
                user=self._settings.user,
                password=password.get_secret_value() if password else None,
                tls=self._tls,
                inbox_prefix=self._inbox,
                allow_reconnect=False,
                connect_timeout=round(TIMEOUT_S),
                ping_interval=20,
                error_cb=on_error,
            )
            await session(client)
        except (errors.Error, OSError) as error:
            raise self._explain(refusal or error) from None
        finally:
            with contextlib.suppress(Exception):  # it may be half open, or half closed
                await asyncio.wait_for(client.close(), 2)

    def _explain(self, error: Exception) -> LinkError:
        reason = str(error).removeprefix("nats: ") or type(error).__name__
        if isinstance(error, NoStreamResponseError):
            remedy = "Start `workface hub` on it once."
        elif "violation" in reason.lower():
            remedy = "Check fleet.user and fleet.password, and that the login is this fleet.box's."
        elif isinstance(error, ssl.SSLError):
            remedy = "Check fleet.ca_certificate, and that the certificate names this host."
        else:
            remedy = "Check fleet.broker, and that it runs with JetStream on."
        return LinkError(f"The broker {self._address} cannot be used ({reason}). {remedy}")
