"""What the hub must be told of a box's sources, and what retention must keep for it."""

import pytest

from harness.stored_events import MONDAY_MS, segment
from service.publish.fleet.batches import BatchOutbox, undelivered_from_ms
from service.publish.fleet.intake import Delivery, Intake
from service.publish.fleet.protocol import Batch
from service.runtime.overlap.doubles import mark_doubles
from service.store import Store, erasure
from service.store.rollup import DAY_MS
from tests.service.runtime.overlap.test_doubles import route, see


@pytest.mark.parametrize("track_files", [False, True])
def test_a_hub_merges_a_boxs_cameras_but_never_its_track_files(tmp_path, track_files):
    with Store(tmp_path / "box", durable=False) as box, Store(tmp_path / "hub") as hub:
        for source in ("north", "south"):
            box.put(f"unmatched:{source}", track_files)
            see(box, source, 1, route(1), 0, 300)
        _, payload = BatchOutbox(box, "bay").next_batch(1 << 20)
        Intake(hub).store([Delivery("bay", Batch.model_validate_json(payload), 0)])
        mark_doubles(hub)
        with hub.reading() as connection:
            assert (connection.execute("SELECT * FROM doubles").fetchall() == []) == track_files


def test_retention_keeps_for_a_month_what_the_broker_has_not_taken(tmp_path):
    def expire(day):
        box.put("retention_clock", (now_ms := MONDAY_MS + day * DAY_MS, 0))
        return erasure.expire(box, 1, now_ms, None, undelivered_from_ms(box))

    with Store(tmp_path, durable=False) as box:
        box.append([segment(0, 1)])
        outbox = BatchOutbox(box, "bay")
        outbox.acknowledge(outbox.next_batch(1 << 20)[0].through)
        box.append([segment(1, 2), segment(2, 3)])
        assert [expire(5), expire(30), expire(32)] == [1, 0, 2]
