"""A real store and publisher, against Mosquitto."""

import json
import signal
import subprocess

import pytest

from harness.fleet import SimulatedBox, running
from harness.receivers import Mosquitto, MqttSubscriber
from harness.serving import wait_until
from harness.stored_events import one_of_each, segment
from service.domain.events import event_json
from service.domain.publish_settings import MqttSettings
from service.domain.service_settings import ServerSettings
from service.publish import mqtt
from service.web.api.tls import tls_files


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    for name, seconds in {"FIRST_PAUSE_S": 0.05, "LONGEST_PAUSE_S": 0.1, "SETTLE_S": 0}.items():
        monkeypatch.setattr(mqtt, name, seconds)


@pytest.fixture
def box(tmp_path):
    box = SimulatedBox("north", tmp_path / "box")
    with box.store:
        yield box


def sending(box, **settings):
    box.links.clear()
    return running([mqtt.mqtt_publisher(MqttSettings(**settings))(box)])


def error_of(box):
    return wait_until(lambda: box.links and box.links[0]().error, "the link's error")


@pytest.mark.parametrize("protocol", [5, "3.1.1"])
def test_each_event_goes_to_its_topic_as_the_stream_sends_it(tmp_path, box, protocol):
    stored = box.store.append([*one_of_each(), segment(0, 1, source="bay/#2+ 5%\n")])
    with Mosquitto(tmp_path / "broker") as broker, MqttSubscriber(broker) as subscriber:
        with sending(box, url=broker.url, protocol=protocol):
            subscriber.wait_for(len(stored))
        events = [each for each in subscriber.messages if b'"seq"' in each.payload]
    assert [json.loads(e.payload) for e in events] == [
        json.loads(event_json(e, n)) for n, e in stored
    ]
    assert {(each.qos, each.retain) for each in events} == {(1, False)}
    kinds = ("segment", "gap", "goal", "deviation", "alert", "alert")
    assert [each.topic for each in events] == [
        *(f"workface/north/{kind}" for kind in kinds),
        "workface/bay%2F%232%2B 5%25%0A/segment",
    ]


def test_a_hubs_topics_have_one_level_for_the_box_and_one_for_the_camera():
    named = mqtt.topic("workface", "north (2)/gate:554/main", "gap", is_hub=True)
    assert named == "workface/north (2)/gate:554%2Fmain/gap"


def test_a_late_subscriber_finds_the_state_and_a_clean_stop_repeats_nothing(tmp_path, box):
    box.show_open_segment()
    settings = {"prefix": "works/north/"}
    with Mosquitto(tmp_path / "broker") as broker, MqttSubscriber(broker) as early:
        with sending(box, url=broker.url, **settings):
            wait_until(lambda: "works/north/cam/state" in early.latest)
            with MqttSubscriber(broker) as late:
                wait_until(lambda: len(late.latest) == 2)
            box.work(3)  # as stopping closes the last segments
        assert all(message.retain for message in late.messages)
        assert late.latest["works/north/availability"]["availability"] == {
            "online": True,
            "store_id": box.store.id,
        }
        assert late.latest["works/north/cam/state"]["state"] == {
            "source": "cam",
            "state": "running",
            "error": None,
            "workers": [{"worker": 1, "activity": "walk", "category": "travel", "zone": None}],
        }
        wait_until(lambda: not early.latest["works/north/availability"]["availability"]["online"])
        assert early.seqs == [1, 2, 3]
        box.work(1)
        box.sources, box.in_view = [box.sources[0].model_copy(update={"name": "renamed"})], []
        with sending(box, url=broker.url, **settings):
            early.wait_for(4)
            wait_until(lambda: "works/north/renamed/state" in early.latest)
        assert early.seqs == [1, 2, 3, 4]
        assert early.latest["works/north/cam/state"] == {}


def test_what_a_broker_acknowledged_and_lost_is_sent_again(tmp_path, box, monkeypatch):
    monkeypatch.setattr(mqtt, "SETTLE_S", 2)
    with Mosquitto(tmp_path / "broker") as broker, sending(box, url=broker.url):
        box.work(5)
        wait_until(lambda: box.links and box.links[0]().sent_seq == 5)
        broker.kill()
        assert "Check mqtt.url" in error_of(box)
        box.work(5)
        broker.start()
        with MqttSubscriber(broker) as subscriber:
            subscriber.wait_for(10)
        assert subscriber.seqs == list(range(1, 11))
        wait_until(lambda: box.links[0]().error is None)


def test_the_position_is_saved_once_the_broker_has_held_the_events(tmp_path, box, monkeypatch):
    monkeypatch.setattr(mqtt, "HOLD_S", 0.1)
    box.work(5)
    with Mosquitto(tmp_path / "broker") as broker, sending(box, url=broker.url):
        key = f"mqtt.outbox.{broker.url}/workface"
        wait_until(lambda: (box.store.get(key, dict) or {}).get("sent", {}).get("seq") == 5)


def test_tls_and_logins_work_and_each_refusal_names_its_key(tmp_path, box, caplog):
    certificate, key = tls_files(ServerSettings(), tmp_path)
    (passwords := tmp_path / "passwords").write_text("north:top-secret\nboard:top-secret\n")
    subprocess.run(["mosquitto_passwd", "-U", passwords], check=True, capture_output=True)
    (tmp_path / "acl").write_text("user north\ntopic write workface/#\nuser board\ntopic read #\n")
    config = (
        f"certfile {certificate}\nkeyfile {key or certificate}\n"
        f"password_file {passwords}\nacl_file {tmp_path / 'acl'}\n"
    )
    box.work(2)
    with (
        Mosquitto(tmp_path / "broker", config) as broker,
        MqttSubscriber(broker, login=("board", "top-secret"), ca_certificate=certificate) as board,
    ):
        good = {"url": broker.url.replace("mqtt:", "mqtts:"), "ca_certificate": certificate}
        good |= {"user": "north", "password": "top-secret"}
        for mistake, remedy in [
            ({"ca_certificate": None}, "Check mqtt.ca_certificate"),
            ({"password": "wrong-secret"}, "Check mqtt.user and mqtt.password"),
            ({"user": "board"}, "Let mqtt.user write to workface/#"),
            ({"url": broker.url, "ca_certificate": None}, "Check mqtt.url"),
        ]:
            with sending(box, **good | mistake):
                assert remedy in error_of(box)
        assert board.seqs == []
        with sending(box, **good):
            board.wait_for(2)
    assert "secret" not in caplog.text


def test_no_event_overtakes_one_that_the_broker_refuses(tmp_path, box):
    (acl := tmp_path / "acl").write_text("topic readwrite #\ntopic deny workface/south/segment\n")
    box.store.append(segment(n, n + 1, source="south" if n == 2 else "north") for n in range(8))
    with (
        Mosquitto(tmp_path / "broker", f"allow_anonymous true\nacl_file {acl}\n") as broker,
        MqttSubscriber(broker) as subscriber,
        sending(box, url=broker.url),
    ):
        assert "Let mqtt.user write" in error_of(box)
        wait_until(lambda: subscriber.seqs.count(1) > 1, "a second attempt")
        acl.write_text("topic readwrite #\n")
        broker.process.send_signal(signal.SIGHUP)
        wait_until(lambda: {3, 8} <= set(subscriber.seqs))
        assert [body["seq"] for body in subscriber.without_repeats()] == list(range(1, 9))
