"""Outbox and intake, with the broker's faults dealt by hand."""

import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from service.events import Gap
from service.fleet.intake import Delivery, Intake
from service.fleet.outbox import Outbox
from service.fleet.protocol import Batch, Position
from service.store import Store
from tests.service.fleet.rig import MORNING, SimulatedBox, by_id


def send(outbox, name="north", largest_bytes=100_000):
    batch, payload = outbox.next_batch(largest_bytes)
    assert len(payload) <= largest_bytes
    outbox.acknowledge(batch.through)
    return Delivery(name, Batch.model_validate_json(payload), 0.0)


def segments_of(store):
    return by_id(segment.model_dump(mode="json") for segment in store.all_segments())


def open_ids(store):
    with store.reading() as connection:
        return [id_ for (id_,) in connection.execute("SELECT id FROM open_segments")]


@given(st.lists(st.sampled_from(["deliver", "lose", "repeat", "delay", "restart"]), max_size=12))
def test_loss_repeats_and_disorder_all_heal(faults):
    with tempfile.TemporaryDirectory() as folder, Store(Path(folder, "hub"), durable=False) as hub:
        box = SimulatedBox("north", Path(folder, "box"))
        outbox, intake, late = Outbox(box.store, "north"), Intake(hub), []
        for fault in faults:
            box.work(3)
            delivery = send(outbox, largest_bytes=1200)
            intake.store([delivery] * {"deliver": 1, "repeat": 2}.get(fault, 0))
            late += [delivery] * (fault == "delay")
            if fault == "restart":
                outbox, intake = Outbox(box.store, "north"), Intake(hub)
        intake.store([*reversed(late), send(outbox)])
        (known,) = intake.installations.values()
        if known.broken_attempt == outbox.attempt:
            outbox.rewind(known.held)
            intake.store([send(outbox)])
        assert segments_of(hub) == by_id(box.expected_at_hub())
        assert len(hub.samples_after(0)) == 5 * box.count
        box.store.close()


def test_open_segments_are_mirrored_until_they_close(tmp_path):
    box, hub = SimulatedBox("north", tmp_path / "box"), Store(tmp_path / "hub")
    outbox, intake = Outbox(box.store, "north"), Intake(hub)
    box.show_open_segment()
    gap = Gap(id="g", source="cam", start=MORNING, end=MORNING, reason="Unplugged.")
    box.store.append([gap])
    intake.store([send(outbox)])
    assert open_ids(hub) == ["north/segment-0"]
    assert hub.events_after(0) == [
        (1, gap.model_copy(update={"id": "north/g", "source": "north/cam"}))
    ]
    box.work(1)  # final now, though the box has yet to checkpoint
    intake.store([send(outbox)])
    assert (open_ids(hub), len(segments_of(hub))) == ([], 1)


def test_a_renamed_or_cloned_box_does_not_send_its_past_again(tmp_path):
    box, hub = SimulatedBox("north", tmp_path / "box"), Store(tmp_path / "hub")
    intake = Intake(hub)
    box.work(4)
    intake.store([send(Outbox(box.store, "north"))])
    box.work(2)
    renamed = Outbox(box.store, "south")
    intake.store([send(renamed, "south")])
    renamed.rewind(Position())
    intake.store([send(renamed, "south")])
    assert [s["source"] for s in segments_of(hub)] == ["north/cam"] * 4 + ["south/cam"] * 2
    assert not any(each.broken_attempt for each in intake.installations.values())


@pytest.mark.parametrize(
    ("sound", "broken"),
    [
        ('"worker":1', f'"worker":{2**70}'),
        ('"start_s":0.0', '"start_s":NaN'),
        ('"end":"2027', '"end":"7027'),
        ('"end":"2027', '"end":"2026'),
        ('00.000Z"', '00.000"'),
        ("0.5,3.0", "1e300,3.0"),
        ('"segment":', '"rumour":'),
    ],
)
def test_a_batch_that_would_jam_the_store_is_refused(tmp_path, sound, broken):
    box = SimulatedBox("north", tmp_path)
    box.work(1)
    payload = Outbox(box.store, "north").next_batch(10_000)[1].decode()
    assert sound in payload
    with pytest.raises(ValidationError):
        Batch.model_validate_json(payload.replace(sound, broken))


def test_a_box_restored_from_a_backup_does_not_send_its_past_again(tmp_path, workface):
    box, hub = SimulatedBox("north", tmp_path / "box"), Store(tmp_path / "hub")
    intake = Intake(hub)
    box.work(4)
    intake.store([send(Outbox(box.store, "north"))])
    workface("backup", "--data-dir", tmp_path / "box", "-o", tmp_path / "copy", check=True)
    box.store = Store(tmp_path / "copy")
    box.work(2)
    intake.store([send(Outbox(box.store, "north"))])
    assert [s["source"] for s in segments_of(hub)] == ["north (2)/cam"] * 2 + ["north/cam"] * 4
    assert not any(each.broken_attempt for each in intake.installations.values())
