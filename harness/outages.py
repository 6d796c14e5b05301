"""Kills a real service and its MQTT broker while it replays a scripted worker."""

import random
import signal
import time

from harness.receivers import DURABLE, SECRET, Mosquitto, MqttSubscriber, WebhookReceiver
from harness.serving import serve, wait_until, write_crew_track

SPEED = 20


def deliver_through_kills(folder, kills, reader=None):
    """Return what was stored in the end, the MQTT subscriber and the webhook receiver.

    A `reader` of the stream is given the service's port, which stays the same.
    """
    rng, port = random.Random(0), 0
    track = write_crew_track(folder / "bay.npz", SPEED * 12 * kills)
    with (
        Mosquitto(folder / "broker", f"allow_anonymous true\n{DURABLE}") as broker,
        MqttSubscriber(broker, name="board") as subscriber,
        WebhookReceiver() as receiver,
    ):
        (folder / "site.toml").write_text(
            f'[mqtt]\nurl = "{broker.url}"\n'
            f'[webhooks.erp]\nurl = "{receiver.url}"\nsecret = "{SECRET}"\n'
        )
        arguments = (track, "--config", folder / "site.toml", "--data-dir", folder / "data")

        def kill_broker():
            broker.kill()
            time.sleep(rng.uniform(0.1, 1))
            broker.start()

        def is_back(since):
            fresh = [each for each in subscriber.messages[since:] if not each.retain]
            return any(b'"online":true' in each.payload for each in fresh)

        def is_offline():
            return not subscriber.latest["workface/availability"]["availability"]["online"]

        for number in range(kills):
            with serve(*arguments, "--speed", SPEED, "--port", port) as server:
                port = server.port
                if reader and number == 0:
                    reader.follow(port)
                before = max(subscriber.seqs, default=0)
                wait_until(lambda b=before: max(subscriber.seqs, default=0) > b, "a new event")
                time.sleep(rng.uniform(0, 1))
                receiver.answers += [503]
                if number % 2 == 0:
                    heard = len(subscriber.messages)
                    kill_broker()
                    wait_until(lambda h=heard: is_back(h), "the service to reconnect")
                    time.sleep(rng.uniform(0, 4))
                server.stop(signal.SIGKILL)
            wait_until(is_offline, "the last will")
            if number % 2:
                kill_broker()
        with serve(*arguments, "--speed", 0, "--port", port) as server:
            server.wait_finished()
            stored = server.stored_events()
            for consumer in filter(None, (subscriber, receiver, reader)):
                consumer.wait_for(stored[-1]["seq"])
    return stored, subscriber, receiver
