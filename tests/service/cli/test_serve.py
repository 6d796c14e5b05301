"""`workface serve` as a whole process."""

import signal
import socket
import sys

import psutil
import pytest

from harness.serving import serve, wait_until, write_crew_track
from service.cli.main import main


@pytest.fixture
def track(tmp_path):
    return write_crew_track(tmp_path / "north.npz", 300)


def test_ctrl_c_publishes_the_open_segment_and_leaves_nothing_behind(track, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    with (
        serve(track, env={"TMPDIR": str(scratch)}) as server,
        server.stream(after=0, pose=True) as events,
    ):
        seen = []
        while not {"current", "pose"} <= {event["type"] for event in seen}:
            seen.append(next(events))
        (worker,) = server.get("/api/v1/workers")["items"]
        wait_until(lambda: server.sources()[0]["time_s"] > worker["time_s"])
        family = [process := psutil.Process(server.process.pid), *process.children()]
        ends = {end.laddr.port for member in family for end in member.net_connections("inet")}
        assert ends == {server.port}, "the service opened a connection of its own"
        assert server.stop() == 0
        with pytest.raises(Exception, match="1012"):
            seen.extend(events)
    segments = [event["segment"] for event in seen if event["type"] == "segment"]
    assert segments[0]["start_s"] == 0 < worker["time_s"] <= segments[-1]["end_s"]
    assert len(next(event["pose"] for event in seen if event["type"] == "pose")["joints"]) == 13
    assert not any(member.is_running() for member in family)
    assert not any(scratch.iterdir())


def test_a_killed_service_leaves_no_child_and_a_store_that_the_commands_keep(
    track, tmp_path, monkeypatch, capsys
):
    def command(*arguments):
        monkeypatch.setattr(sys, "argv", ["workface", *map(str, arguments)])
        with pytest.raises(SystemExit) as ending:
            main()
        return ending.value.code or capsys.readouterr().out

    data, copy = tmp_path / "data", tmp_path / "copy"
    with serve(track, "--speed", 20, "--data-dir", data) as server:
        published = wait_until(server.stored_events)
        command("backup", "--data-dir", data, "-o", copy)
        (child,) = psutil.Process(server.process.pid).children()
        server.stop(signal.SIGKILL)
    wait_until(lambda: not child.is_running() or child.status() == psutil.STATUS_ZOMBIE)
    for folder in (data, copy):
        assert int(command("check", "--data-dir", folder).split()[-1][:-1]) >= len(published)
    assert "Give a time" in command("erase", "--from", "1/2/27", "--to", "now", "--data-dir", copy)
    erased = command(
        "erase", "--from", "2000-01-01", "--to", "2999-01-01", "--yes", "--data-dir", copy
    )
    assert int(erased.split()[1]) >= len(published)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.npz"], "missing.npz"),
        (["north.npz", "--port", "BUSY"], "choose another with --port"),
        (["north.npz", "--model", "north.npz"], "not a usable model file"),
        (["north.npz", "--loop", "--data-dir", "data"], "throw-away"),
        (["north.npz", "--speed", "-1"], "--speed"),
        (["north.npz", "--config", "missing.toml"], "missing.toml cannot be read"),
        (["north.npz", "--data-dir", "north.npz"], "cannot hold the store"),
    ],
)
def test_a_mistake_gets_one_message(workface, track, arguments, message):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        arguments = [busy.getsockname()[1] if each == "BUSY" else each for each in arguments]
        run = workface("serve", "--port", 0, *arguments, cwd=track.parent, timeout=120)
    assert (run.returncode, len(run.stderr.splitlines())) == (1, 1), run.stderr
    assert message in run.stderr


def test_a_new_site_file_does_not_silently_drop_the_dashboards_exclusions(workface, track):
    folder = track.parent
    (folder / "site.toml").write_text(
        '[[cameras]]\nsource = "north.npz"\n'
        'zones = [{ name = "canteen", exclude = true, polygon = [[0, 1], [1, 1], [1, 2]] }]\n'
    )
    (config := folder / "new.toml").write_text("store.retention_days = 30")
    run = workface(
        "serve", track, "--port", 0, "--config", config, "--data-dir", folder, timeout=120
    )
    assert (run.returncode, "has exclusion zones" in run.stderr) == (1, True)
