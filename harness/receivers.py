"""A real MQTT broker, a subscriber and a webhook receiver, all on loopback."""

import base64
import contextlib
import getpass
import hashlib
import hmac
import json
import os
import shutil
import socket
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from harness.serving import wait_until

# Debian installs it outside an ordinary user's path.
MOSQUITTO = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")
SECRET = "a secret of some length"
DURABLE = "persistence true\nautosave_on_changes true\nautosave_interval 1\nmax_queued_messages 0\n"
"""The broker's settings that docs/integrations.md asks for."""


class Mosquitto:
    """`config` is in the broker's own format. It keeps its port over restarts."""

    def __init__(self, folder, config="allow_anonymous true\n"):
        # Bound but not listening, so that nothing else is given the port while the broker is down.
        self._claim = socket.socket()
        self._claim.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._claim.bind(("127.0.0.1", 0))
        self.folder, self.port = folder, self._claim.getsockname()[1]
        self.url = f"mqtt://127.0.0.1:{self.port}"
        folder.mkdir()
        (folder / "mosquitto.conf").write_text(
            f"user {getpass.getuser()}\npersistence_location {folder}/\n"
            f"listener {self.port} 127.0.0.1\n{config}"
        )

    def start(self):
        assert MOSQUITTO, "Mosquitto is not on PATH. `./run test` installs it."
        command = [MOSQUITTO, "-c", self.folder / "mosquitto.conf"]
        self.process = subprocess.Popen(command, stderr=subprocess.DEVNULL)

        def is_listening():
            assert self.process.poll() is None, "the broker did not start"
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", self.port)) == 0

        wait_until(is_listening)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
        self._claim.close()


class Received:
    def __init__(self):
        self.bodies = []

    @property
    def seqs(self):
        return [body["seq"] for body in list(self.bodies) if "seq" in body]

    def without_repeats(self):
        """What a consumer handles if it drops each `seq` that is not above the last."""
        handled = []
        for body in list(self.bodies):
            if body.get("seq", 0) > (handled[-1]["seq"] if handled else 0):
                handled.append(body)
        return handled

    def wait_for(self, seq):
        wait_until(lambda: seq in self.seqs, f"event {seq}")


class MqttSubscriber(Received):
    """It subscribes to everything, and returns by itself. With a `name` its session persists."""

    def __init__(self, broker, name="", login=None, ca_certificate=None):
        super().__init__()
        self.messages, self.latest = [], {}
        subscribed = threading.Event()
        client = self._client = Client(CallbackAPIVersion.VERSION2, name, clean_session=not name)
        client.reconnect_delay_set(0.2, 0.2)
        client.on_connect = lambda *_: client.subscribe("#", qos=1)
        client.on_subscribe = lambda *_: subscribed.set()
        client.on_message = lambda _c, _u, message: self._note(message)
        if login:
            client.username_pw_set(*login)
        if ca_certificate:
            client.tls_set(str(ca_certificate))
        client.connect("127.0.0.1", broker.port)
        client.loop_start()
        wait_until(subscribed.is_set, "the subscription")

    def _note(self, message):
        body = self.latest[message.topic] = json.loads(message.payload or "{}")
        self.messages.append(message)
        self.bodies.append(body)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._client.disconnect()
        self._client.loop_stop()


class WebhookReceiver(Received):
    """It checks each signature. `answers` holds the statuses to give before it accepts again."""

    def __init__(self, key=None, tls=None):
        super().__init__()
        self.answers, self.ids, self.paths = [], [], set()
        receiver, key = self, key or SECRET.encode()

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"

            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                head = f"{self.headers['webhook-id']}.{self.headers['webhook-timestamp']}."
                digest = hmac.new(key, head.encode() + body, hashlib.sha256).digest()
                signed = (
                    self.headers["webhook-signature"] == f"v1,{base64.b64encode(digest).decode()}"
                )
                status = receiver.answers.pop(0) if receiver.answers else 204 if signed else 401
                receiver.paths.add(self.path)
                if status == 204:
                    receiver.ids.append(self.headers["webhook-id"])
                    receiver.bodies.append(json.loads(body))
                self.send_response(status)
                self.send_header("Location", "/elsewhere")
                self.send_header("Content-Length", "0")
                self.end_headers()

            def handle(self):
                with contextlib.suppress(OSError):  # the sender was killed
                    super().handle()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self._server.server_port}/hook"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
