"""Outbox and intake, with the broker's faults dealt by hand."""

import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from harness.fleet import MORNING, SimulatedBox, by_id
from harness.stored_events import one_of_each
from service.domain.events import Gap, gap_between, to_ms
from service.publish.fleet.batches import BatchOutbox
from service.publish.fleet.intake import Delivery, Intake
from service.publish.fleet.protocol import Batch
from service.publish.outbox import Position
from service.store import Store
from service.store.backup import back_up
from service.store.categories import OWN, CategoryMapping
from service.store.check import find_faults
from service.store.erasure import erase
from service.store.redating import CLOCK_SET_FORWARD, Redating, redate
from service.store.rows import OPEN_END_MS


def send(outbox, name="north", largest_bytes=100_000):
    batch, payload = outbox.next_batch(largest_bytes)
    assert len(payload) <= largest_bytes
    outbox.acknowledge(batch.through)
    return Delivery(name, Batch.model_validate_json(payload), 0.0)


def segments_of(store):
    return by_id(store.all_segments())


def open_ids(store):
    with store.reading() as connection:
        return [id_ for (id_,) in connection.execute("SELECT id FROM open_segments")]


@given(st.lists(st.sampled_from(["deliver", "lose", "repeat", "delay", "restart"]), max_size=12))
def test_loss_repeats_and_disorder_all_heal(faults):
    with tempfile.TemporaryDirectory() as folder, Store(Path(folder, "hub"), durable=False) as hub:
        box = SimulatedBox("north", Path(folder, "box"))
        outbox, intake, late = BatchOutbox(box.store, "north"), Intake(hub), []
        for fault in faults:
            box.work(3)
            delivery = send(outbox, largest_bytes=2000)
            intake.store([delivery] * {"deliver": 1, "repeat": 2}.get(fault, 0))
            late += [delivery] * (fault == "delay")
            if fault == "restart":
                outbox, intake = BatchOutbox(box.store, "north"), Intake(hub)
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
    outbox, intake = BatchOutbox(box.store, "north"), Intake(hub)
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


def test_a_renamed_box_counts_nothing_twice_and_can_refill_an_empty_hub(tmp_path):
    box, hub = SimulatedBox("north", tmp_path / "box"), Store(tmp_path / "hub")
    intake = Intake(hub)
    box.work(4)
    box.show_open_segment()
    intake.store([send(BatchOutbox(box.store, "north"))])
    box.work(2)
    renamed = BatchOutbox(box.store, "south")
    intake.store([first := send(renamed, "south")])
    assert len(first.batch.events) == 2
    assert not any(each.broken_attempt for each in intake.installations.values())

    empty = Intake(Store(tmp_path / "new hub"))
    empty.store([first])
    (known,) = empty.installations.values()
    assert (known.broken_attempt, known.held) == (renamed.attempt, Position())
    renamed.rewind(known.held)
    intake.store([again := send(renamed, "south")])
    assert len(again.batch.events) == 6
    assert [s["source"] for s in segments_of(hub)] == ["north/cam"] * 4 + ["south/cam"] * 2
    assert (open_ids(hub), len(hub.samples_after(0))) == ([], 30)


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
    payload = BatchOutbox(box.store, "north").next_batch(10_000)[1].decode()
    assert sound in payload
    with pytest.raises(ValidationError):
        Batch.model_validate_json(payload.replace(sound, broken))


@pytest.mark.parametrize("sent_before", [0, 2])
@pytest.mark.parametrize("order", [1, -1], ids=["original first", "copy first"])
def test_what_a_backup_held_unsent_counts_once(tmp_path, sent_before, order):
    box, hub = SimulatedBox("north", tmp_path / "box"), Store(tmp_path / "hub")
    intake = Intake(hub)
    if sent_before:
        box.work(sent_before)
        intake.store([send(BatchOutbox(box.store, "north"))])
    box.work(4 - sent_before)
    back_up(box.store, tmp_path / "copy")
    copy = Store(tmp_path / "copy")
    # Having parted, the two give one id to different work.
    same_id = box.segment(4)
    copy.append([same_id.model_copy(update={"start": same_id.end})])
    box.work(1)
    intake.store([send(BatchOutbox(store, "north")) for store in (box.store, copy)[::order]])
    ids = sorted(segment["id"].partition("/")[2] for segment in segments_of(hub))
    assert ids == [f"segment-{n}" for n in (0, 1, 2, 3, 4, 4)]
    assert len(hub.samples_after(0)) == 25
    assert not any(each.broken_attempt for each in intake.installations.values())


@pytest.mark.parametrize("restarted", [True, False], ids=["both restart", "original runs on"])
@pytest.mark.parametrize("order", [1, -1], ids=["original first", "clone first"])
def test_a_cloned_disk_that_keeps_its_name_becomes_a_box_of_its_own(tmp_path, restarted, order):
    box, hub = SimulatedBox("north", tmp_path / "box"), Store(tmp_path / "hub")
    outbox, intake = BatchOutbox(box.store, "north"), Intake(hub)
    box.work(3)
    intake.store([send(outbox)])
    shutil.copytree(tmp_path / "box", tmp_path / "clone")
    clone = SimulatedBox("north", tmp_path / "clone")
    outboxes = [
        BatchOutbox(box.store, "north") if restarted else outbox,
        BatchOutbox(clone.store, "north"),
    ]
    for n in range(3, 6):
        box.work(1)
        same_id = clone.segment(n)
        clone.store.append([same_id.model_copy(update={"start": same_id.end})])
        for each in outboxes[::order]:
            intake.store([send(each)])
            for known in intake.installations.values():
                if known.broken_attempt == each.attempt:
                    each.rewind(known.held)
    outboxes = [BatchOutbox(each.store, "north") for each in (box, clone)]
    intake.store(list(map(send, outboxes)))
    assert {name: each.held.seq for name, each in intake.installations.items()} == {
        "north": 6,
        "north (2)": 6,
    }
    sources = [segment["source"] for segment in segments_of(hub)]
    assert sources == ["north (2)/cam"] * 3 + ["north/cam"] * 6


def test_each_boxs_latest_mapping_gives_its_categories_at_the_hub(tmp_path):
    boxes = [SimulatedBox(name, tmp_path / name) for name in ("north", "south")]
    outboxes, hub = [BatchOutbox(box.store, box.name) for box in boxes], Store(tmp_path / "hub")
    for box, outbox in zip(boxes, outboxes, strict=True):
        box.work(1)
        Intake(hub).store([send(outbox, box.name)])
    mapping = CategoryMapping(categories={"walk": "personal"}, zone_categories={})
    boxes[0].store.save_mappings({OWN: mapping})
    Intake(hub).store([send(outboxes[0])])
    assert [segment["category"] for segment in segments_of(hub)] == ["personal", "travel"]


def test_every_type_of_event_reaches_the_hub(tmp_path):
    box, hub = SimulatedBox("north", tmp_path / "box"), Store(tmp_path / "hub")
    box.store.append(one_of_each("cam"))
    Intake(hub).store([send(BatchOutbox(box.store, "north"))])
    assert [event for _, event in hub.events_after(0)] == [
        event.model_copy(update={"id": f"north/{event.id}", "source": "north/cam"})
        for event in one_of_each("cam")
    ]


def erase_segments(box, first, stop):
    erase(box.store, to_ms(box.segment(first).start), to_ms(box.segment(stop).start))


@given(
    st.lists(
        st.tuples(st.booleans(), st.sampled_from(["deliver", "lose", "repeat later", "restart"])),
        max_size=6,
    )
)
@settings(max_examples=12)
def test_an_erasure_reaches_the_hub_through_any_fault_and_spares_other_boxes(steps):
    with tempfile.TemporaryDirectory() as folder, Store(Path(folder, "hub"), durable=False) as hub:
        box, other = (SimulatedBox(name, Path(folder, name)) for name in ("north", "north-2"))
        outbox, intake, again = BatchOutbox(box.store, "north"), Intake(hub), []
        other.work(30)
        intake.store([send(BatchOutbox(other.store, "north-2"), "north-2")])
        for erases, fault in [(False, "repeat later"), (True, "deliver"), *steps]:
            box.work(3)
            if erases:
                erase_segments(box, box.count - 5, box.count - 2)
            delivery = send(outbox)
            intake.store([delivery] * (fault != "lose"))
            again += [delivery] * (fault == "repeat later")
            if fault == "restart":
                outbox, intake = BatchOutbox(box.store, "north"), Intake(hub)
        intake.store([*again, send(outbox)])
        if (known := intake.installations["north"]).broken_attempt == outbox.attempt:
            outbox.rewind(known.held)
            intake.store([send(outbox)])
        assert segments_of(hub) == by_id(box.expected_at_hub() + other.expected_at_hub())
        assert len(hub.samples_after(0)) == len(box.store.samples_after(0)) + 150
        box.store.close()
        other.store.close()


def test_an_erasure_reaches_what_a_box_sent_under_its_earlier_name_and_its_open_segment(tmp_path):
    box, hub = SimulatedBox("north", tmp_path / "box"), Store(tmp_path / "hub")
    intake, renamed_at = Intake(hub), box.segment(4).start.timestamp()
    box.work(4)
    intake.store([send(BatchOutbox(box.store, "north"))])
    box.work(2)
    box.show_open_segment()
    outbox = BatchOutbox(box.store, "south")
    intake.store([send(outbox, "south")._replace(sent_at=renamed_at)])
    assert open_ids(hub) == ["south/segment-6"]
    erase_segments(box, 2, 7)
    intake.store([send(outbox, "south")])
    assert [each["id"] for each in segments_of(hub)] == ["north/segment-0", "north/segment-1"]
    assert (open_ids(hub), len(hub.samples_after(0))) == ([], 10)


def test_an_erasure_on_a_clone_spares_what_the_original_recorded_since(tmp_path):
    box, hub = SimulatedBox("north", tmp_path / "box"), Store(tmp_path / "hub")
    outbox, intake = BatchOutbox(box.store, "north"), Intake(hub)
    box.work(2)
    intake.store([send(outbox)])
    shutil.copytree(tmp_path / "box", tmp_path / "clone")
    clone, cloned_at = SimulatedBox("south", tmp_path / "clone"), box.segment(2).start.timestamp()
    clones_outbox = BatchOutbox(clone.store, "south")
    intake.store([send(clones_outbox, "south")._replace(sent_at=cloned_at)])
    box.work(2)
    erase_segments(clone, 1, 4)
    intake.store([send(outbox), send(clones_outbox, "south")])
    assert [each["id"] for each in segments_of(hub)] == [f"north/segment-{n}" for n in (0, 2, 3)]


@given(
    st.lists(
        st.sampled_from(["deliver", "lose", "repeat later", "delay", "restart", "wait"]),
        min_size=6,
        max_size=6,
    )
)
@settings(max_examples=25)
def test_a_redating_reaches_the_hub_through_any_fault_and_in_order_with_erasures(faults):
    with tempfile.TemporaryDirectory() as folder, Store(Path(folder, "hub"), durable=False) as hub:
        box = SimulatedBox("north", Path(folder, "box"))
        outbox, intake, again = BatchOutbox(box.store, "north"), Intake(hub), []
        for step, fault in enumerate(faults):
            if step % 3 == 0:  # the clock leaps 100 s ahead
                box.work(2)
                now_ms, box.count = to_ms(box.segment(box.count).start), box.count + 20
                false_gap = gap_between("cam", now_ms, now_ms + 100_000, CLOCK_SET_FORWARD)
                ((gap_seq, _),) = box.store.append([false_gap])
                box.work(4)
            elif step % 3 == 1:
                with box.store.writing() as transaction:
                    move = Redating(now_ms + 100_000, OPEN_END_MS, -100_000, gap_seq)
                    redate(transaction, "cam", move)
            else:
                erase(box.store, now_ms + 5000, now_ms + 10_000)
            if fault == "wait":
                continue
            delivery = send(outbox)
            intake.store([delivery] * (fault not in ("lose", "delay")))
            again += [delivery] * (fault in ("repeat later", "delay"))
            if fault == "restart":
                outbox, intake = BatchOutbox(box.store, "north"), Intake(hub)
        intake.store([*reversed(again), send(outbox)])
        if (known := intake.installations["north"]).broken_attempt == outbox.attempt:
            outbox.rewind(known.held)
            intake.store([send(outbox)])
        assert len(hub.events_after(0)) == 10  # and so no gap
        assert segments_of(hub) == by_id(box.expected_at_hub())
        times = (sorted(s.time_ms for _, s in each.samples_after(0)) for each in (hub, box.store))
        assert next(times) == next(times)
        assert find_faults(hub) == []
        box.store.close()
