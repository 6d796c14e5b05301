"""One real service on loopback, replaying a track file."""

import csv
import io
import json

import pytest
from pydantic import TypeAdapter
from websockets.exceptions import ConnectionClosedError, InvalidStatus

from harness.serving import serve, write_crew_track
from service.domain.events import StreamEvent, event_json

FRIEND = "https://board.example"


@pytest.fixture(scope="module")
def track(tmp_path_factory):
    return write_crew_track(tmp_path_factory.mktemp("track") / "north.npz", 120, start_s=1000)


@pytest.fixture(scope="module")
def server(track):
    site = track.with_name("site.toml")
    site.write_text(f"[server]\nallowed_origins = ['{FRIEND}/']\nmax_subscribers = 3")
    with serve(track, "--speed", 0, "--config", site) as server:
        server.wait_finished()
        yield server
        assert "Traceback" not in server.log


def test_stream_rest_csv_and_analyze_agree(server, track, workface):
    segments = server.segments(limit=7)
    events = server.stored_events()
    assert len(segments) > 10
    assert events == [
        {"type": "segment", "seq": seq, "segment": each} for seq, each in enumerate(segments, 1)
    ]
    analyzed = workface("analyze", track, "--format", "jsonl").stdout.splitlines()
    assert list(map(json.loads, analyzed)) == [s | {"start": None, "end": None} for s in segments]
    text = server.http.get("/api/v1/segments?format=csv").content.decode("utf-8-sig")
    assert [(row["id"], row["end"]) for row in csv.DictReader(io.StringIO(text))] == [
        (each["id"], each["end"]) for each in segments
    ]


def test_a_subscriber_is_greeted_and_resumes_after_its_number(server):
    newest = len(server.segments())
    with server.stream() as events:
        hello = next(events)["hello"]
        assert (hello["oldest_seq"], hello["newest_seq"]) == (1, newest)
        assert [next(events)["type"] for _ in range(2)] == ["status", "status"]
    with server.stream(after=0) as events:
        types = [next(events)["type"] for _ in range(newest + 2)]
        assert types == ["hello", *["segment"] * newest, "status"]
    assert [event["seq"] for event in server.stored_events(newest - 2)] == [newest - 1, newest]


def test_filters_pick_the_segments_that_overlap_a_period(server):
    segments = server.segments()
    period = {"from": segments[3]["start"], "to": segments[5]["end"]}
    assert server.segments(**period) == segments[3:6]
    assert server.segments(activity="unknown", source="north", worker=1) == [
        each for each in segments if each["activity"] == "unknown"
    ]
    assert server.segments(worker=2) == []
    assert server.segments(to="29990101") == segments
    assert server.http.get("/api/v1/segments?to=2027").status_code == 422
    assert server.get("/api/v1/segments", limit=len(segments))["next"] is None


def test_status_model_health_and_metrics_describe_the_run(server):
    assert server.get("/healthz") == {"healthy": True}
    assert server.get("/api/v1/workers") == {"items": []}
    assert server.get("/api/v1/model")["categories"]["walk"] == "travel"
    metrics = server.http.get("/metrics").text
    assert f"workface_events_total {len(server.segments())}.0" in metrics
    assert 'workface_source_state{source="north",state="finished"} 1.0' in metrics
    assert 'workface_stage_seconds_count{source="north",stage="recognition"}' in metrics
    assert {json.loads(line)["level"] for line in server.log.splitlines()} == {"info"}


def test_the_api_description_works_offline_and_holds_the_streams_shapes(server):
    assert "https://" not in server.http.get("/docs").text
    schemas = server.get("/openapi.json")["components"]["schemas"]
    assert set(schemas["StreamEvent"]["discriminator"]["mapping"]) == {
        *("hello", "current", "status", "pose"),
        *("segment", "gap", "goal", "deviation", "alert"),
    }
    for shape, field, words in [
        ("Hello", "oldest_seq", "first event still held"),
        ("AuditFigures", "missed_share", "the tracker did not see"),
        ("ActivityShare", "share", "Of classified time"),
    ]:
        assert words in schemas[shape]["properties"][field]["description"]
    event = server.stored_events()[0]
    parsed = TypeAdapter(StreamEvent).validate_python(event)
    assert json.loads(event_json(parsed.segment, parsed.seq)) == event


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.example"},
        {"Host": "localhost.example:80"},
        {"Origin": "https://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ],
)
def test_a_foreign_host_or_origin_is_refused(server, headers):
    assert server.http.get("/api/v1/segments", headers=headers).status_code == 403
    if "Origin" in headers:
        with pytest.raises(InvalidStatus, match="403"), server.stream(origin=headers["Origin"]):
            pass


def test_an_allowed_origin_may_read_but_not_administer(server):
    response = server.http.get("/api/v1/session", headers={"Origin": FRIEND})
    assert response.headers["access-control-allow-origin"] == FRIEND
    assert response.json() == {"role": "viewer", "login": False}
    assert server.get("/api/v1/session")["role"] == "admin"
    with server.stream(origin=FRIEND) as events:
        assert next(events)["type"] == "hello"


def test_limits_are_refused(server):
    assert server.http.get("/api/v1/segments?limit=1001").status_code == 422
    large = b" " * (2**20 + 1)
    for content in (large, iter([large])):
        assert server.http.post("/api/v1/login", content=content).status_code == 413
    with (
        pytest.raises(ConnectionClosedError, match="max_subscribers"),
        server.stream(),
        server.stream(),
        server.stream(),
        server.stream() as fourth,
    ):
        next(fourth)


def test_schemathesis_finds_no_server_error(server, tmp_path):
    options = ("--phases", "fuzzing", "--max-examples", 4, "--include-method", "GET")
    run = server.try_every_operation(tmp_path, *options)
    assert run.returncode == 0, run.stdout + server.log
