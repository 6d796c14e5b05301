"""One connection to an MQTT broker, on which every publication waits for its acknowledgement."""

import asyncio
import contextlib
import socket
import ssl
from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import urlsplit

from paho.mqtt.client import Client, MQTTv5, MQTTv311
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from service.domain.publish_settings import MqttSettings
from service.publish.link import TIMEOUT_S, LinkError

KEEPALIVE_S = 20
"""A broker sends the last will after one and a half times this much silence."""
_CHECK_ADDRESS = "Check mqtt.url, and that the broker runs."


class MqttMessage(NamedTuple):
    topic: str
    payload: str
    retain: bool = False


class MqttConnection:
    """paho's callbacks come on a thread of its own, and reach the event loop through a queue."""

    def __init__(
        self, settings: MqttSettings, tls: ssl.SSLContext | None, store_id: str, will: MqttMessage
    ) -> None:
        self._settings, self._tls, self._will = settings, tls, will
        self._loop = asyncio.get_running_loop()
        self._answers: asyncio.Queue[LinkError | None] = asyncio.Queue()
        self._unanswered = 0
        self._properties: Properties | None = None
        if settings.protocol == "5":
            self._properties = Properties(PacketTypes.PUBLISH)  # type: ignore[no-untyped-call]
            self._properties.UserProperty = ("store_id", store_id)
        client = self._client = Client(
            CallbackAPIVersion.VERSION2,
            client_id=f"workface{store_id[:15]}",  # every broker takes 23 letters and digits
            protocol=MQTTv5 if settings.protocol == "5" else MQTTv311,
            reconnect_on_failure=False,
        )
        client.will_set(will.topic, will.payload, qos=1, retain=will.retain)
        if settings.user:
            password = settings.password
            client.username_pw_set(settings.user, password.get_secret_value() if password else None)
        if tls:
            client.tls_set_context(tls)
        client.on_connect = lambda _c, _u, _flags, reason, _p: self._on_connect(reason)
        client.on_publish = lambda _c, _u, _number, reason, _p: self._on_publish(reason)
        client.on_disconnect = lambda *_: self._answer(
            self._failure("it closed the connection", _CHECK_ADDRESS)
        )

    async def open(self) -> None:
        address = urlsplit(self._settings.url or "")
        host, port = address.hostname or "", address.port or (8883 if self._tls else 1883)
        try:
            await asyncio.to_thread(self._client.connect, host, port, KEEPALIVE_S)
        except ssl.SSLCertVerificationError as error:
            remedy = "Check mqtt.ca_certificate, and that the certificate names this host."
            raise self._failure(error.verify_message, remedy) from None
        except OSError as error:
            raise self._failure(error.strerror or str(error), _CHECK_ADDRESS) from None
        if isinstance(opened := self._client.socket(), socket.socket):
            # Or each message would wait 40 ms for the one before.
            opened.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._unanswered += 1
        self._client.loop_start()
        await self._await_answers()

    async def publish(self, messages: Sequence[MqttMessage]) -> None:
        """Send at QoS 1, and wait for every acknowledgement. With none, check the connection."""
        for topic, payload, retain in messages:
            self._client.publish(topic, payload, 1, retain, self._properties)
        self._unanswered += len(messages)
        await self._await_answers()

    def close(self) -> None:
        if self._client.is_connected():
            # A broker drops the will of a client that leaves in good order.
            self._client.publish(self._will.topic, self._will.payload, 1, self._will.retain)
        self._client.disconnect()

    async def _await_answers(self) -> None:
        while self._unanswered or not self._answers.empty():
            try:
                async with asyncio.timeout(TIMEOUT_S):
                    error = await self._answers.get()
            except TimeoutError:
                raise self._failure(f"no answer in {TIMEOUT_S:g} s", _CHECK_ADDRESS) from None
            if error:
                raise error
            self._unanswered -= 1

    def _on_connect(self, reason: ReasonCode) -> None:
        remedy = "Check mqtt.user and mqtt.password."
        if "protocol" in str(reason):
            remedy = 'Set mqtt.protocol = "3.1.1".'
        self._answer(self._failure(str(reason), remedy) if reason.is_failure else None)

    def _on_publish(self, reason: ReasonCode) -> None:
        remedy = f"Let mqtt.user write to {self._settings.prefix}/#."
        self._answer(self._failure(str(reason), remedy) if reason.is_failure else None)

    def _answer(self, error: LinkError | None) -> None:
        with contextlib.suppress(RuntimeError):  # the service has stopped
            self._loop.call_soon_threadsafe(self._answers.put_nowait, error)

    def _failure(self, reason: str, remedy: str) -> LinkError:
        return LinkError(
            f"The MQTT broker {self._settings.url} cannot be used ({reason}). {remedy}"
        )
