"""MQTT and webhooks through kills

A service replays a scripted worker at 20 times real time, and sends to Mosquitto and to a webhook
receiver on loopback. The service and the broker are each killed ten times with SIGKILL, at seeded
random moments, and the receiver answers 503 once in each round. The broker has the settings that
[the manual](../integrations.md#mqtt) asks for, and the subscriber a persistent session. Each
consumer drops any `seq` that is not above its last; what remains must equal the store.

A backlog of 5000 segments then shows the CPU time that sending costs, the consumer's included.
"""

import tempfile
import time
from pathlib import Path

from benchmarks.page import table
from harness.fleet import SimulatedBox, running
from harness.outages import deliver_through_kills
from harness.receivers import SECRET, Mosquitto, MqttSubscriber, WebhookReceiver
from service.domain.publish_settings import MqttSettings, WebhookSettings
from service.publish.mqtt import mqtt_publisher
from service.publish.webhooks import webhook_publisher

KILLS = 10
BACKLOG = 5000


def cpu_ms(box, publisher, consumer):
    started = time.process_time()
    with running([publisher(box)]):
        consumer.wait_for(BACKLOG)
        cpu = time.process_time() - started
    assert consumer.seqs == list(range(1, BACKLOG + 1))
    return f"{1000 * cpu / BACKLOG:.2f}"


def measure():
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        stored, *consumers = deliver_through_kills(folder, KILLS)
        box = SimulatedBox("north", folder / "box")
        box.work(BACKLOG)
        with Mosquitto(folder / "plain") as broker, MqttSubscriber(broker) as subscriber:
            costs = [cpu_ms(box, mqtt_publisher(MqttSettings(url=broker.url)), subscriber)]
        with WebhookReceiver() as receiver:
            settings = WebhookSettings(url=receiver.url, secret=SECRET)
            costs.append(cpu_ms(box, webhook_publisher("erp", settings), receiver))
    rows = [
        [
            name,
            len(stored),
            "yes" if consumer.without_repeats() == stored else "NO",
            len(consumer.seqs) - len(set(consumer.seqs)),
            cost,
        ]
        for name, consumer, cost in zip(("MQTT", "Webhook"), consumers, costs, strict=True)
    ]
    header = ["to", "events stored", "all, in order", "repeats"]
    return table([*header, "CPU ms an event"], rows)
