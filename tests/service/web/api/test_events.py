"""Reading back what is stored, from one real service."""

import csv
import io

import pytest
from prometheus_client.parser import text_string_to_metric_families

from harness.serving import serve, write_crew_track
from harness.stored_events import deviation, goal, one_of_each
from service.store import Store

FORMULA = "=fetch"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("events")
    with Store(folder, durable=False) as store:
        store.append(one_of_each("north") + one_of_each("south"))
        store.append(goal(100 + n, 102.5 + n, source="line", name=FORMULA) for n in range(2100))
        store.append([goal(60, 70, completed=False), deviation(62, 64), deviation(71, 72)])
    (folder / "site.toml").write_text('time_zone = "Asia/Tokyo"')
    with serve(
        write_crew_track(folder / "bay.npz", 30), "--data-dir", folder, "--speed", 0
    ) as server:
        server.wait_finished()
        yield server
        assert "Traceback" not in server.log


def events(server, **query):
    items, after = [], 0
    while after is not None:
        page = server.get("/api/v1/events", after=after, **query)
        items, after = items + page["items"], page["next"]
    return items


def rows(server, path, **query):
    answer = server.http.get(path, params=query).raise_for_status()
    return list(csv.DictReader(io.StringIO(answer.content.decode("utf-8-sig"))))


def test_pages_and_filters_give_what_the_stream_gives(server):
    stream = server.stored_events()

    def picked(*types, **fields):
        return [
            each
            for each in stream
            if each["type"] in (types or [each["type"]])
            and fields.items() <= each[each["type"]].items()
        ]

    assert events(server, limit=700) == stream
    assert len({each["type"] for each in stream}) == 5
    assert events(server, type="gap", limit=1) == picked("gap")
    for spelling in ("alert,deviation", ["alert", "deviation"]):
        assert events(server, type=spelling, limit=3) == picked("alert", "deviation")
    assert events(server, source="south") == picked(source="south")
    assert events(server, source="south", worker=1) == picked(source="south", worker=1)
    assert events(server, activity="walk") == picked(activity="walk")
    assert events(server, type="goal", newest=True, limit=3) == picked("goal")[-3:]
    period = {"from": "2027-01-04T17:00:05", "to": "2027-01-04T17:00:30"}
    assert events(server, source="north", **period) == stream[1:3]
    assert "choose from segment" in server.http.get("/api/v1/events?type=goals").json()["detail"]


def test_any_one_type_comes_as_csv(server):
    goals = rows(server, "/api/v1/events", type="goal", format="csv")
    assert [row["id"] for row in goals] == [e["goal"]["id"] for e in events(server, type="goal")]
    assert len(rows(server, "/api/v1/events", type="gap", format="csv", limit=1)) == 1
    assert server.http.get("/api/v1/events?format=csv").status_code == 400


def test_the_csv_of_cycles_adds_up_to_the_summary(server):
    period = {"from": "2027-01-04T17:00", "to": "2027-01-04T18:00"}
    cycles = rows(server, "/api/v1/export/cycles.csv", **period)
    counted = server.get("/api/v1/summary", **period)["cycles"]
    assert len(cycles) == sum(each["completed"] + each["unfinished"] for each in counted) == 2103
    assert cycles == rows(server, "/api/v1/export/cycles.csv")
    assert list(cycles[2].values()) == [
        *("2027-01-04 17:01:00", "2027-01-04 17:01:10", "10.0"),
        *("north", "1", "fetch", "0", "", "0.9", "1"),
    ]
    assert (cycles[3]["goal"], cycles[3]["seconds"]) == (f"'{FORMULA}", "2.5")
    assert len(rows(server, "/api/v1/export/cycles.csv", source="south")) == 1


def test_metrics_give_this_runs_time_by_category_and_zone(server):
    (family,) = (
        each
        for each in text_string_to_metric_families(server.http.get("/metrics").text)
        if each.name == "workface_activity_seconds"
    )
    seconds = {
        (s.labels["source"], s.labels["category"], s.labels["zone"]): s.value
        for s in family.samples
    }
    summary = server.get("/api/v1/summary", source="bay")["categories"]
    assert len(summary) > 2
    assert seconds == pytest.approx(
        {("bay", each["category"], ""): each["seconds"] for each in summary}
        | {(earlier, "travel", ""): 0 for earlier in ("north", "south")}
    )
