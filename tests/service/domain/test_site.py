import datetime
from pathlib import Path

import pytest

from capture.errors import InputError
from capture.settings import CameraSettings
from service.domain.site import Site
from service.domain.site_editing import change_site
from service.domain.site_file import load_site, with_saved_site
from service.pipeline.site_model import load_model_for

CONFIGS = Path(__file__).parents[3] / "configs"
SQUARE = [[0, 0], [1, 0], [1, 1], [0, 1]]


def site_from(tmp_path, text):
    (tmp_path / "site.toml").write_text(text)
    return load_site(tmp_path / "site.toml")


@pytest.mark.parametrize("path", sorted(CONFIGS.glob("*.toml")), ids=lambda path: path.name)
def test_examples_load_however_an_editor_saved_them(path, tmp_path):
    copy = tmp_path / path.name
    copy.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert load_site(copy).model_dump(exclude={"fleet"}) == load_site(path).model_dump(
        exclude={"fleet"}
    )


def test_a_zone_overrides_the_site_which_overrides_the_defaults():
    site = load_site(CONFIGS / "drywall.toml")
    assert site.categorize("tool_work", "wall") == "direct_work"
    assert site.categorize("tool_work", "bench") == "preparatory_work"
    assert site.categorize("measure", None) == "preparatory_work"
    assert site.categorize("juggle", None) == "unclassified"
    assert site.shifts[0].end == datetime.time(15, 30)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[server]\nprot = 1", "server.prot: unknown key. Did you mean port?"),
        ("port = 1", "port: unknown key. Move it under server."),
        ("[pose]\ntime_zone = 'UTC'", "Move it above every heading."),
        ("_env_file = 'x'", "_env_file: unknown key"),
        ("[server]\nport = 70000", "server.port: should be less than or equal to 65535"),
        ("[store]\nretention_days = 0", "store.retention_days: should be greater than 0"),
        ("[store]\nretention_days = true", "store.retention_days: should be a number"),
        ("time_zone = 'Mars/Olympus'", "time_zone: should be a name from the tz database"),
        ("time_zone = 'Europe'", "time_zone: should be a name from the tz database"),
        ("[cameras]\nsource = 'realsense'", "cameras: should be a list"),
        ("[[cameras]]\nname = 'a'", "cameras[0].source: this is required"),
        ("cameras = [{source = 'a/x.bag'}, {source = 'b/x.bag'}]", "two are called 'x'"),
        ("[categories]\nwalk = 'strolling'", "categories.walk: should be 'direct_work'"),
        ("[categories]\nunknown = 'waiting'", "always unclassified"),
        ("[zone_categories.yard]\nwalk = 'travel'", "zone_categories.yard: no camera has"),
        ("shifts = [{start = 7, end = '15:00'}]", "shifts[0].start: write a time of day"),
        ("shifts = [{start = '7.30', end = '15:00'}]", "shifts[0].start: write a time of day"),
        ("[server]\nallowed_origins = ['*']", "server.allowed_origins[0]: write a scheme"),
        ("[server]\nprivate_key = 'key.pem'", "server: a private_key needs its certificate"),
        ("port = ", "is not valid TOML"),
        ("crew_size =\u00a03", "non-breaking space"),
    ],
)
def test_a_mistake_is_named_by_its_key(tmp_path, text, message):
    with pytest.raises(InputError) as caught:
        site_from(tmp_path, text)
    assert message in str(caught.value)
    assert "\n" not in str(caught.value)


def test_a_message_never_repeats_a_password(tmp_path):
    with pytest.raises(InputError) as caught:
        site_from(tmp_path, "[[cameras]]\nsorce = 'rtsp://me:hunter2@127.0.0.1/'")
    assert "hunter2" not in str(caught.value)
    assert "Did you mean source?" in str(caught.value)


def test_the_environment_overrides_one_key_of_a_table(tmp_path, monkeypatch):
    monkeypatch.setenv("WORKFACE_SERVER__PORT", "9001")
    site = site_from(tmp_path, "[server]\nhost = '::1'\nport = 1")
    assert (site.server.host, site.server.port) == ("::1", 9001)
    monkeypatch.setenv("WORKFACE_SERVER__PORT", "many")
    with pytest.raises(InputError, match="WORKFACE_SERVER__PORT"):
        load_site()


def test_paths_count_from_the_site_file(tmp_path):
    site = site_from(
        tmp_path,
        "model = 'm.npz'\ncameras = [{source = 'a.bag'}, {source = 'webcam:1'}]\n"
        "[store]\ndata_dir = 'data'",
    )
    assert (site.model, site.data_dir) == (tmp_path / "m.npz", tmp_path / "data")
    assert [camera.source for camera in site.cameras] == [str(tmp_path / "a.bag"), "webcam:1"]


def test_a_recording_gets_its_cameras_zones_or_is_refused():
    site = load_site(CONFIGS / "drywall.toml")
    assert site.camera_for("north") == site.cameras[0]
    assert site.camera_for("monday/north.bag").zones == site.cameras[0].zones
    with pytest.raises(InputError, match="exclusion zones"):
        site.camera_for("monday.bag")
    only = Site(cameras=site.cameras[:1]).camera_for("monday.bag")
    assert (only.name, only.zones) == (None, site.cameras[0].zones)


def test_editing_keeps_comments_and_refuses_what_would_not_load(tmp_path):
    site = site_from(tmp_path, (CONFIGS / "drywall.toml").read_text())
    zones = [{"name": "door", "polygon": SQUARE}]
    site = change_site(site, site.path, {"zones": zones}, site.cameras[1])
    site = change_site(site, site.path, {"crew_size": None, "model": tmp_path / "m.npz"}, None)
    saved = site.path.read_text()
    assert "# without it, nothing is ever deleted" in saved
    assert site == load_site(site.path)
    assert ([len(camera.zones) for camera in site.cameras], site.crew_size) == ([4, 1], None)
    with pytest.raises(InputError, match="bench"):
        change_site(site, site.path, {"zones": []}, site.cameras[0])
    assert site.path.read_text() == saved


def test_a_site_with_no_file_gets_a_private_one(tmp_path):
    camera = CameraSettings(source="rtsp://me:hunter2@127.0.0.1/live")
    path, zones = tmp_path / "site.toml", [{"name": "door", "polygon": SQUARE}]
    change_site(Site(time_zone="Asia/Tokyo"), path, {"zones": zones}, camera)
    site = load_site(path)
    assert (site.time_zone.key, site.camera_for(camera.source).zones[0].name) == (
        "Asia/Tokyo",
        "door",
    )
    assert path.stat().st_mode & 0o077 == 0


def test_a_first_save_does_not_keep_the_environments_destinations(tmp_path, monkeypatch):
    with monkeypatch.context() as environment:
        environment.setenv("WORKFACE_MQTT__URL", "mqtt://127.0.0.1:1")
        environment.setenv("WORKFACE_WEBHOOKS__ERP__URL", "http://127.0.0.1:1/")
        environment.setenv("WORKFACE_WEBHOOKS__ERP__SECRET", "sixteen or more characters")
        assert change_site(load_site(), tmp_path / "site.toml", {"crew_size": 3}, None).mqtt.url
    assert (tmp_path / "site.toml").read_text() == "crew_size = 3\n"


def test_a_variable_with_one_underscore_is_not_passed_over(monkeypatch):
    monkeypatch.setenv("WORKFACE_STORE_RETENTION_DAYS", "30")
    with pytest.raises(InputError, match="WORKFACE_STORE__RETENTION_DAYS"):
        load_site()


def test_a_category_for_an_activity_spelt_another_way_is_not_passed_over(tmp_path):
    site = site_from(tmp_path, "[categories]\n'Pick up' = 'direct_work'")
    with pytest.raises(InputError, match="which the model calls 'pick_up'"):
        load_model_for(site, None)
    of_another_model = site_from(tmp_path, "[categories]\nmeasure = 'preparatory_work'")
    assert "measure" not in load_model_for(of_another_model, None).activities


def test_a_named_site_file_keeps_each_cameras_exclusion_zones(tmp_path):
    def cameras(*excluding):
        zone = 'zones = [{ name = "wc", exclude = true, polygon = [[0, 0], [1, 0], [1, 1]] }]\n'
        return "".join(
            f'[[cameras]]\nsource = "webcam:{n}"\n{zone * (n in excluding)}' for n in (0, 1)
        )

    (tmp_path / "site.toml").write_text(cameras(0))
    (named := tmp_path / "named.toml").write_text(cameras(1))
    with pytest.raises(InputError, match="has exclusion zones for"):
        with_saved_site(load_site(named), tmp_path)
    named.write_text(cameras(0, 1))
    assert with_saved_site(load_site(named), tmp_path).path == named
