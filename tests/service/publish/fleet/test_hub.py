import asyncio
import shutil
import signal

import nats
import pytest

from harness.fleet import (
    NATS_SERVER,
    Broker,
    SimulatedBox,
    by_id,
    everything_of,
    fleet_environment,
    has_sent_everything,
    publishing,
    run_hub,
    wait_until_held,
    work,
)
from harness.serving import serve, wait_until, write_crew_track
from service.store import Store

pytestmark = pytest.mark.skipif(NATS_SERVER is None, reason="needs nats-server")


def test_the_hub_ends_equal_to_its_boxes_through_every_outage(tmp_path):
    boxes = [SimulatedBox(f"box-{n}", tmp_path / f"box-{n}") for n in range(3)]
    work(boxes, 20)
    boxes[0].work(600)  # more than one batch, from before there was a hub
    with Broker(tmp_path / "broker") as broker, publishing(boxes, broker.address):
        with run_hub(tmp_path / "hub", broker.address) as hub:
            wait_until_held(hub, boxes)
            broker.kill()
            work(boxes, 20)
            wait_until(lambda: hub.get("/api/v1/boxes")["broker_error"])
            assert hub.get("/api/v1/status")["links"][0]["error"]
            assert "broker" not in [source["name"] for source in hub.sources()]
            broker.start()
            wait_until_held(hub, boxes)
            assert by_id(hub.segments()) == everything_of(boxes)
            hub.stop(signal.SIGKILL)

        # The broker acknowledges these and then loses its disk, with the hub away.
        work(boxes, 20)
        wait_until(lambda: all(map(has_sent_everything, boxes)))
        broker.kill()
        shutil.rmtree(broker.storage)
        broker.start()
        with run_hub(tmp_path / "hub", broker.address) as hub:
            wait_until_held(hub, boxes)
            assert by_id(hub.segments()) == everything_of(boxes)
            assert hub.stop() == 0
            assert "Traceback" not in hub.log
    with Store(tmp_path / "hub") as store:
        assert len(store.samples_after(0, 10_000)) == 5 * sum(box.count for box in boxes)


def test_a_dead_box_is_delivered_shown_silent_and_replaced_without_collision(tmp_path, monkeypatch):
    rule = '[{"name": "down", "kind": "silent", "minutes": 0.01, "source": "south"}]'
    monkeypatch.setenv("WORKFACE_ALERTS", rule)
    old, new, other = (
        SimulatedBox(name, tmp_path / folder)
        for name, folder in [("north", "old"), ("north", "new"), ("south", "other")]
    )
    work([old, new, other], 5)
    new.show_open_segment()

    async def send_rubbish(address):
        client = await nats.connect(address)
        for subject in ("workface.batches.odd", "workface.heartbeats.odd"):
            await client.publish(subject, b'{"store_id": 7')
        await client.drain()

    with Broker(tmp_path / "broker") as broker, run_hub(tmp_path / "hub", broker.address) as hub:
        with publishing([old, other], broker.address):
            wait_until_held(hub, [old, other])
        asyncio.run(send_rubbish(broker.address))
        with publishing([new], broker.address):

            def silence():
                return {box["name"]: box["silent"] for box in hub.get("/api/v1/boxes")["items"]}

            wait_until(lambda: silence() == {"north (2)": False, "south": True})
            (worker,) = wait_until(lambda: hub.get("/api/v1/workers")["items"])
            assert worker["source"] == "north (2)/cam"
            wait_until(lambda: [s["state"] for s in hub.sources()] == ["running", "stalled"])
            assert "south has been silent since" in hub.sources()[1]["error"]
            assert hub.http.get("/healthz").status_code == 200
            (alert,) = wait_until(lambda: hub.get("/api/v1/status")["alerts"])
            assert (alert["source"], alert["rule"]) == ("south", "down")
        expected = everything_of([old, other]) + new.expected_at_hub("north (2)")
        assert by_id(hub.segments()) == by_id(expected)
        assert "A batch from the box odd was dropped" in hub.log


def test_a_real_service_publishes_what_it_stores_and_what_it_erases(tmp_path, workface):
    track = write_crew_track(tmp_path / "bay.npz")
    with Broker(tmp_path / "broker") as broker, run_hub(tmp_path / "hub", broker.address) as hub:
        fleet = fleet_environment(broker.address, box="north")
        with serve(track, "--speed", 0, "--data-dir", tmp_path / "box", env=fleet) as box:

            def states():
                return {source["name"]: source["state"] for source in box.sources()}

            wait_until(lambda: states() == {"bay": "finished"})
            own, summary = box.segments(), box.get("/api/v1/summary")["direct_work_rate"]
            wait_until(lambda: len(hub.segments()) == len(own))
            broker.kill()
            wait_until(lambda: 'workface_link_up{link="broker"} 0' in box.http.get("/metrics").text)
            assert states() == {"bay": "finished"}
            assert box.http.get("/healthz").status_code == 200
            assert summary == hub.get("/api/v1/summary")["direct_work_rate"]
            period = ("--from", own[0]["start"], "--to", own[1]["end"])
            erased = workface("erase", *period, "--yes", "--data-dir", tmp_path / "box")
            assert erased.returncode == 0, erased.stderr
            own = own[2:]
            broker.start()
            wait_until(lambda: len(hub.segments()) == len(own), "the erasure")
            wait_until(lambda: not box.get("/api/v1/status")["links"][0]["error"])
            assert box.stop() == 0
        assert own
        assert hub.segments() == [
            segment | {"id": f"north/{segment['id']}", "source": "north/bay"} for segment in own
        ]
