"""`workface audit`, and `report` with a sheet or labels, on track files."""

import csv
import json

import pytest
from typer.testing import CliRunner

from capture.errors import InputError
from harness.serving import write_crew_track
from service.cli.main import app


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).output


@pytest.fixture(scope="module")
def tracks(tmp_path_factory):
    """One counts from zero, and the other from 1970."""
    folder = tmp_path_factory.mktemp("tracks")
    write_crew_track(folder / "a.npz", 24)
    write_crew_track(folder / "b.npz", 12, start_s=1_772_438_400)
    return folder


def test_a_filled_sheet_gives_audited_shares_in_json_and_in_the_report(tracks, tmp_path):
    sheet, summary = tmp_path / "sheet.csv", tmp_path / "summary.json"
    run("audit", tracks, "--count", 120, "--seed", 3, "-o", sheet)
    rows = list(csv.DictReader(sheet.read_text().splitlines()))
    assert list(rows[0]) == ["source", "time_s", "worker", "activity"]
    assert sum(row["source"] == "a" for row in rows) == pytest.approx(80, abs=15)
    script = ["Idle", "travel", "Overhead work"]
    lines = [
        ",".join([*list(r.values())[:3], script[int(float(r["time_s"]) // 4 % 3)]]) for r in rows
    ]
    sheet.write_text("\n".join([",".join(rows[0]), *lines]))

    assert "by 120 answers" in run("report", tracks, "--audit", sheet, "-o", summary)
    audited = json.loads(summary.read_text())["audit"]["categories"]
    for name in ("direct_work", "travel", "waiting"):
        assert audited[name]["low"] < 1 / 3 < audited[name]["high"] < audited[name]["low"] + 0.19
    page = tmp_path / "report.html"
    told = run("report", tracks / "a.npz", "--audit", sheet, "--quantity", "2 boards", "-o", page)
    assert "The checks of b are left out" in told
    assert "Direct-work rate, audited" in page.read_text()
    assert "boards for each labour hour" in page.read_text()
    assert "The model alone says" in page.read_text()
    (labels := tmp_path / "labels.csv").write_text("sequence,start_s,end_s,activity\na,0,4,walk")
    run("report", tracks / "a.npz", "--audit", sheet, "--labels", labels, "-o", page)
    assert "The corrected model says" in page.read_text()
    with pytest.raises(InputError, match="holds answers"):
        run("audit", tracks, "-o", sheet)


def test_labels_override_the_model_where_they_speak(tracks, tmp_path):
    labels, summary = tmp_path / "labels.csv", tmp_path / "summary.json"
    labels.write_text(
        "sequence,start_s,end_s,activity\na,0,10,Personal\na.npz,10,20,mixing mortar\n"
        "a,20,22,not a worker\na,22,24,unknown\nelsewhere,0,5,walk\n"
    )
    told = run("report", tracks / "a.npz", "--labels", labels, "-o", summary)
    assert "elsewhere are left out" in told and "No category is set for mixing mortar" in told
    figures = json.loads(summary.read_text())
    seconds = {each["activity"]: each["seconds"] for each in figures["activities"]}
    assert (seconds["personal"], seconds["mixing mortar"]) == (10, 10)
    coverage = figures["coverage"]
    assert (coverage["corrected_s"], coverage["dropped_s"]) == (20, 2)
    assert coverage["in_view_s"] == pytest.approx(22, abs=0.1)
    with pytest.raises(InputError, match="has no label for these inputs"):
        run("report", tracks / "b.npz", "--labels", labels, "-o", summary)


def test_a_sheet_that_cannot_be_read_is_kept_and_refused_before_any_analysis(tmp_path):
    sheet = tmp_path / "sheet.csv"
    sheet.write_text("source,time_s,worker,activity\na,1.5,1,idle\na,2,5,1,walk\n")
    with pytest.raises(InputError, match="holds answers"):
        run("audit", tmp_path / "absent.mp4", "-o", sheet)
    with pytest.raises(InputError, match="row 3 has more cells"):
        run("report", tmp_path / "absent.mp4", "--audit", sheet, "-o", tmp_path / "a.json")


def test_labels_that_meet_no_tracked_worker_are_pointed_out(tmp_path):
    track, labels = write_crew_track(tmp_path / "a.npz", 6), tmp_path / "labels.csv"
    labels.write_text("sequence,start_s,end_s,activity,worker\na,0,4,walk,71\n")
    told = run("report", track, "--labels", labels, "-o", tmp_path / "a.json")
    assert "no worker 71 of a" in told
