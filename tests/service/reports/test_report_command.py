import os
import re
import shutil

import pytest
from typer.testing import CliRunner

from capture.errors import InputError
from harness.serving import write_crew_track
from service.cli.main import app
from service.default_model import DEFAULT_MODEL
from service.domain.site_file import load_site
from service.recognition.model import load_model
from service.reports import provenance
from service.store import Store
from service.store.served import Served
from tests.service.reports import known


@pytest.fixture
def report(tmp_path):
    """Runs the command and returns the page without its scripts."""

    def run(*arguments):
        output = tmp_path / "report.html"
        command = ["report", "-o", output, *arguments]
        CliRunner().invoke(app, list(map(str, command)), catch_exceptions=False)
        return output.read_text().partition("<script>")[0]

    return run


@pytest.fixture
def data_dir(tmp_path):
    """Open, as it is while a service runs."""
    with Store(tmp_path / "data", durable=False) as store:
        provenance.note_model(store, load_model(DEFAULT_MODEL).metadata, built_in=True)
        known.fill(store)
        (tmp_path / "data" / "site.toml").write_text(known.SITE_FILE)
        yield store


def test_an_empty_default_folder_is_pointed_out(tmp_path):
    with Store(tmp_path / "data", durable=False):
        command = ["report", "--data-dir", str(tmp_path / "data"), "-o", str(tmp_path / "r.json")]
        assert "Nobody has been seen in" in CliRunner().invoke(app, command).stderr


def category_seconds(page):
    table = re.search(r'id="categories".*?</table>', page, re.DOTALL)[0]
    return [float(seconds) for seconds in re.findall(r'data-seconds="(.*?)"', table)]


def test_a_data_folder_is_reported_on_the_sites_clock(report, data_dir):
    page = report(data_dir.path.parent)
    assert category_seconds(page) == [4200, 600, 300, 1500, 600]
    assert "63.6%" in page
    assert "No overlap was found" in page
    assert "has not been evaluated on this site" in page
    assert "Simulated" not in page
    period = ["--from", "2026-03-02 08:14:20", "--to", "2026-03-02 08:33"]
    page = report(data_dir.path, *period, "--baseline-to", "2026-03-02 08:10")
    assert category_seconds(page) == [680, 40, 300, 780]
    assert "Too short to tell" in page


def test_a_report_tells_of_simulation_and_of_a_change_of_model(report, data_dir):
    taught = load_model(DEFAULT_MODEL).metadata.model_copy(
        update={"held_out": None, "notes": {"by": "us"}}
    )
    provenance.note_site_check(data_dir, taught, "Model 1", 0.875, 90.0, ["walk", "tool_work"])
    provenance.note_model(data_dir, taught, built_in=False)
    provenance.note_simulated(data_dir, "south")
    data_dir.append([known.segment(7, "walk", "11:00", "11:05")])
    both = report(data_dir.path)
    assert "The model was changed" in both
    assert "Simulated input (south)" in both
    later = report(data_dir.path, "--from", "2026-03-02 10:00")
    assert "Model 1 was right 87.5% of the time. That score covers tool_work, walk." in later
    assert re.search("says nothing of [^.]*idle", later)
    assert not re.search("not been evaluated|was changed|Simulated", later)
    provenance.note_site_check(
        data_dir, load_model(DEFAULT_MODEL).metadata, "the built-in model", 0.5, 90.0, ["walk"]
    )
    earlier = report(data_dir.path, "--to", "2026-03-02 10:00")
    assert "right 50.0% of the time" in earlier
    assert "not been evaluated" not in earlier


def test_a_named_site_file_gives_the_categories_of_past_time(report, data_dir, tmp_path):
    site = tmp_path / "other.toml"
    site.write_text('[categories]\nwalk = "waiting"\n[zone_categories]')
    assert category_seconds(report(data_dir.path, "--config", site)) == [4200, 600, 1800, 600]
    assert category_seconds(report(data_dir.path)) == [4200, 600, 300, 1500, 600]


def test_a_folder_is_reported_with_the_site_file_that_it_was_served_with(
    report, data_dir, tmp_path
):
    Served(site_file=data_dir.path.with_name("site.toml").rename(tmp_path / "a.toml")).note(
        data_dir
    )
    assert "of 2 h 20 min 00 s scheduled" in report(data_dir.path)


@pytest.mark.parametrize("start_s", [0, 1_772_438_400])
def test_recordings_are_reported_whole_and_on_the_right_day(report, tmp_path, start_s):
    tracks = [write_crew_track(tmp_path / f"{n}.npz", 20, start_s=start_s, seed=n) for n in (1, 2)]
    for track in tracks:
        os.utime(track, (1_772_450_000,) * 2)
    page = report(*tracks)
    assert sum(category_seconds(page)) == pytest.approx(2 * (20 - 1 / 15), abs=0.01)
    assert f"Mon 02 Mar 2026, {'08' if start_s else '00'}:00" in page
    assert ("There is no clock" in page) == (start_s == 0)


def test_one_bad_recording_does_not_lose_the_rest(report, tmp_path):
    with pytest.raises(InputError, match=r"missing\.npz"):
        report(write_crew_track(tmp_path / "good.npz", 8), tmp_path / "missing.npz")
    assert "Not all of the input could be read" in (tmp_path / "report.html").read_text()


def test_mistakes_are_named_and_write_nothing(report, data_dir, tmp_path):
    folder, track = data_dir.path.parent, write_crew_track(tmp_path / "a.npz", 5)
    mistakes = {
        "Choose from stack, wall": [folder, "--zone", "Wall"],
        "Choose from north, south": [folder, "--source", "east"],
        "such as 2027-01-04": [folder, "--from", "yesterday"],
        "ends before it starts": [folder, "--from", "2026-03-03", "--to", "2026-03-02"],
        "between 2026-03-02 08:00 and 2026-03-02 09:10": [folder, "--from", "2027-01-01"],
        "must be the only input": [folder, track],
        "holds no store": ["--data-dir", tmp_path / "nowhere"],
        "already decoded": [folder, "--model", track],
        "the same recording": [track, shutil.copy(track, tmp_path / "b.npz")],
        "A report is HTML": [folder, "-o", data_dir.path],
    }
    for message, arguments in mistakes.items():
        with pytest.raises(InputError, match=message):
            report(*arguments)
    assert not (tmp_path / "report.html").exists()


def test_a_folder_without_its_site_file_keeps_the_clock_it_was_served_with(report, data_dir):
    saved = data_dir.path.with_name("site.toml")
    Served(time_zone=load_site(saved).time_zone.key).note(data_dir)
    saved.unlink()
    page = report(data_dir.path, "--from", "2026-03-02 08:14:20", "--to", "2026-03-02 08:33")
    assert category_seconds(page) == [680, 40, 300, 780]
