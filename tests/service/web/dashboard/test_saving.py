"""Two people, or a person and an editor, change the site's settings at once."""

import errno

import pytest
from fastapi.testclient import TestClient
from hypothesis import given
from hypothesis import strategies as st

from service.domain import site_editing
from service.domain.merging import StaleSave, merge
from service.domain.site_file import load_site
from service.runtime.supervision.live_history import LiveHistory
from service.runtime.supervision.plan import PlannedSource
from service.runtime.supervision.service import Service
from service.runtime.teach.workspace import Workspace
from service.store import Store
from service.web.api.access import Access
from service.web.app import create_app

SQUARE = [[0, 0], [1, 0], [1, 1]]
CANTEEN = {"name": "canteen", "polygon": SQUARE, "exclude": True}
DOOR = {"name": "door", "polygon": SQUARE}


def plan(*zones):
    return {"name": "north", "zones": zones, "stations": []}


@pytest.fixture
def site_file(tmp_path):
    (path := tmp_path / "site.toml").write_text('[[cameras]]\nsource = "webcam"\nname = "north"\n')
    return path


@pytest.fixture
def http(site_file):
    site = load_site(site_file)
    with Store(site_file.parent, durable=False) as store:
        source = PlannedSource(site.cameras[0], LiveHistory(store, "north"), None, 1, False, True)
        service = Service(site, store, [source])
        app = create_app(service, Access(service.site.server, None, "test"))
        with TestClient(app, "http://127.0.0.1/api/v1/") as client:
            yield client


def save(http, path, mine, base):
    return http.put(f"setup/{path}", json=mine | {"based_on": base})


def zones(site_file):
    return [zone.name for zone in load_site(site_file).cameras[0].zones]


def test_a_door_saved_from_an_older_page_keeps_the_exclusion_zone(http, site_file):
    assert save(http, "plan", plan(CANTEEN), plan()).status_code == 204
    assert save(http, "plan", plan(DOOR), None).status_code == 409
    assert save(http, "plan", plan(DOOR), plan()).status_code == 204
    assert zones(site_file) == ["canteen", "door"]
    clash = save(http, "plan", plan(CANTEEN | {"exclude": False}), plan())
    assert (clash.status_code, "the zone 'canteen'" in clash.text) == (409, True)
    assert save(http, "plan", plan(DOOR), plan(CANTEEN, DOOR)).status_code == 204
    assert zones(site_file) == ["door"]


def test_a_zone_that_was_typed_into_the_file_outlasts_a_save(http, site_file):
    with site_file.open("a") as file:
        file.write(f'[[cameras.zones]]\nname = "canteen"\nexclude = true\npolygon = {SQUARE}\n')
    assert save(http, "plan", plan(DOOR), plan()).status_code == 204
    assert zones(site_file) == ["canteen", "door"]


def test_categories_hours_and_alerts_merge_too(http, site_file):
    base = http.get("setup/categories").json()
    changes = {"walk": "personal"}, {"idle": "personal"}, {"walk": "waiting"}
    for change, status in zip(changes, (204, 204, 409), strict=True):
        mine = base | {"categories": base["categories"] | change}
        assert save(http, "categories", mine, base).status_code == status
    base = http.get("setup/hours").json()
    for change in ({"crew_size": 4}, {"time_zone": "Asia/Tokyo"}):
        assert save(http, "hours", base | change, base).status_code == 204
    for name in "ab":
        mine = {"rules": [{"name": name, "kind": "silent", "minutes": 1}]}
        assert save(http, "alerts", mine, {"rules": []}).status_code == 204
    mine = {"rules": [{"name": "c", "kind": "overrun", "goal": "typo", "minutes": 1}]}
    assert save(http, "alerts", mine, {"rules": []}).status_code == 400
    site = load_site(site_file)
    assert site.categories == {"walk": "personal", "idle": "personal"}
    assert (site.crew_size, site.time_zone.key) == (4, "Asia/Tokyo")
    assert [rule.name for rule in site.alerts] == ["a", "b"]


def test_a_goal_that_an_alert_times_cannot_be_deleted_from_under_it(http, site_file):
    goal = {"name": "round", "steps": [{"activity": "walk"}, {"activity": "idle"}]}
    rule = {"name": "slow", "kind": "overrun", "goal": "round", "minutes": 1}
    assert save(http, "goals", {"goals": [goal]}, None).status_code == 204
    assert save(http, "alerts", {"rules": [rule]}, None).status_code == 204
    refusal = save(http, "goals", {"goals": []}, None)
    assert (refusal.status_code, "'slow'" in refusal.text) == (400, True)
    assert [each.name for each in load_site(site_file).goals] == ["round"]


def test_an_activity_named_like_a_category_can_be_left_unclassified(http, site_file):
    mine = {"categories": {"travel": "unclassified"}, "zone_categories": {}}
    assert save(http, "categories", mine, None).status_code == 204
    assert load_site(site_file).categorize("travel") == "unclassified"


def test_a_full_disk_is_named_and_is_no_server_error(http, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(site_editing, "write_private", full)
    monkeypatch.setattr(Workspace, "add_track", full)
    hours = http.get("setup/hours").json()
    for answer in http.put("teach/track?name=a", content=b"x"), save(http, "hours", hours, hours):
        assert (answer.status_code, "No space left" in answer.text) == (507, True)


@given(*[st.dictionaries(st.sampled_from("abc"), st.integers(0, 2))] * 3)
def test_a_merge_loses_nobodys_change(base, mine, theirs):
    def changes(version):
        return {key: version.get(key) for key in "abc" if version.get(key) != base.get(key)}

    if changes(mine) | changes(theirs) != changes(theirs) | changes(mine):
        with pytest.raises(StaleSave):
            merge(base, mine, theirs, "")
    else:
        assert changes(merge(base, mine, theirs, "")) == changes(mine) | changes(theirs)
