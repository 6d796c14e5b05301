"""A backlog

Seconds until a consumer has every stored segment in order, looked at ten times a second. MQTT is
paced to 500 a second, and waits for each acknowledgement. The hub gets five positions with each
segment.
"""

import contextlib
import tempfile
import time
from itertools import islice
from pathlib import Path

from benchmarks.page import table
from harness.fleet import Broker, SimulatedBox, publishing, run_hub, running, wait_until_held
from harness.receivers import SECRET, Mosquitto, MqttSubscriber, WebhookReceiver
from harness.serving import serve, write_crew_track
from service.domain.publish_settings import MqttSettings, WebhookSettings
from service.publish.mqtt import mqtt_publisher
from service.publish.webhooks import webhook_publisher
from workface_client import Client

COUNTS = (300, 3000)


@contextlib.contextmanager
def timed(seconds, name):
    started = time.perf_counter()
    yield
    seconds[name] = time.perf_counter() - started


def time_backlog(folder, count):
    box, seconds, expected = SimulatedBox("north", folder / "box"), {}, list(range(1, count + 1))
    box.work(count)

    def send(name, publisher, consumer):
        with running([publisher(box)]), timed(seconds, name):
            consumer.wait_for(count)
        assert consumer.seqs == expected

    with box.store:
        with Mosquitto(folder / "mosquitto") as broker, MqttSubscriber(broker) as subscriber:
            send("MQTT", mqtt_publisher(MqttSettings(url=broker.url)), subscriber)
        with WebhookReceiver() as receiver:
            settings = WebhookSettings(url=receiver.url, secret=SECRET)
            send("Webhook", webhook_publisher("erp", settings), receiver)
        with (
            Broker(folder / "nats") as broker,
            run_hub(folder / "hub", broker.address) as hub,
            publishing([box], broker.address),
            timed(seconds, "Hub"),
        ):
            wait_until_held(hub, [box])
    track = write_crew_track(folder / "live.npz", 5)
    with serve(track, "--data-dir", folder / "box", "--speed", 0) as server:
        client = Client(server.url)
        for name, events in {"stream": client.events(0), "pages": client.stored_events()}.items():
            with timed(seconds, f"Python client, {name}"):
                assert [event["seq"] for event in islice(events, count)] == expected
    return seconds


def measure():
    sizes = []
    for count in COUNTS:
        with tempfile.TemporaryDirectory() as folder:
            sizes.append(time_backlog(Path(folder), count))
    rows = [[name, *(f"{size[name]:.2f}" for size in sizes)] for name in sizes[0]]
    return table(["to", *(f"{count:,} events" for count in COUNTS)], rows)
