"""MQTT and webhooks through kills

A service at 20 times real time and Mosquitto are each killed ten times, and the webhook's receiver
answers 503 in each round. The broker and subscriber are set up as [the
manual](../integrations.md#mqtt) asks. Each consumer drops any `seq` that is not above its last;
what remains must equal the store.
"""

import tempfile
from pathlib import Path

from benchmarks.page import table
from harness.outages import deliver_through_kills

KILLS = 10


def measure():
    with tempfile.TemporaryDirectory() as scratch:
        stored, *consumers = deliver_through_kills(Path(scratch), KILLS)
    rows = [
        [
            name,
            len(stored),
            "yes" if consumer.without_repeats() == stored else "NO",
            len(consumer.seqs) - len(set(consumer.seqs)),
        ]
        for name, consumer in zip(("MQTT", "Webhook"), consumers, strict=True)
    ]
    return table(["to", "events stored", "all, in order", "repeats"], rows)
