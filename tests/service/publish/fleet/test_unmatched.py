"""What the hub must be told of a box's sources."""

import pytest

from service.publish.fleet.batches import BatchOutbox
from service.publish.fleet.intake import Delivery, Intake
from service.publish.fleet.protocol import Batch
from service.runtime.overlap.doubles import mark_doubles
from service.store import Store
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
