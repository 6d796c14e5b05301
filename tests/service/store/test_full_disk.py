"""The commands that read a store whose service is stopped, and what a killed one leaves."""

import contextlib
import os
import resource
import shutil
import signal
import sqlite3
import subprocess
import sys

import pytest

from harness.stored_events import segment
from service.store import Store, schema
from service.store.backup import back_up

READ = """
import sys
from service.store import Store
from service.store.check import find_faults
with Store(sys.argv[1], for_reading=True) as store:
    print(len(store.events_after(0)), find_faults(store))
"""
OPEN_REPORT = """
import contextlib, sys
from service.domain.site import Site
from service.runtime.report_inputs import open_inputs
print(open_inputs(sys.argv[1:], None, Site(), None, contextlib.ExitStack())[0].remarks)
"""
KILLED_BACKUP = """
import os, pathlib, sys
from service.store import Store, backup
backup._sync = lambda path: os.kill(os.getpid(), 9)
backup.back_up(Store(sys.argv[1], for_reading=True), pathlib.Path(sys.argv[2]))
"""


def no_file_may_grow():
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))


@pytest.mark.parametrize("killed", [False, True])
def test_a_store_is_read_whole_with_no_room_to_write(tmp_path, killed):
    with Store(tmp_path / "stopped") as store:
        store.append([segment(0, 1), segment(1, 2)])
        shutil.copytree(tmp_path / "stopped", tmp_path / "killed")  # its events are in the log
    command = [sys.executable, "-c", READ, tmp_path / ("killed" if killed else "stopped")]
    result = subprocess.run(command, capture_output=True, text=True, preexec_fn=no_file_may_grow)
    assert (result.stdout, result.stderr) == ("2 []\n", "")


def test_a_report_needs_no_room_beside_the_store(tmp_path):
    with Store(tmp_path) as store:
        store.append([segment(0, 1), segment(0, 1, source="south")])
    command = [sys.executable, "-c", OPEN_REPORT, tmp_path]
    result = subprocess.run(command, capture_output=True, text=True, preexec_fn=no_file_may_grow)
    assert "may count twice" in result.stdout, result.stderr


def test_an_older_store_is_read_through_a_copy_and_left_as_it_is(tmp_path, monkeypatch):
    with Store(tmp_path / "data") as old_service:
        old_service.append([segment(0, 1)])
        monkeypatch.setattr(schema, "MIGRATIONS", (*schema.MIGRATIONS, "CREATE TABLE later (x)"))
        with Store(tmp_path / "data", for_reading=True) as store:
            back_up(store, tmp_path / "copy")
        with old_service.reading() as connection:
            assert schema.is_outdated(connection)
    with contextlib.closing(sqlite3.connect(tmp_path / "copy" / "workface.db")) as backup:
        assert schema.is_outdated(backup), "the older version could not be restored from it"
    with Store(tmp_path / "copy") as copy:
        assert copy.events_after(0) == [(1, segment(0, 1))]


def test_the_next_backup_sweeps_what_a_killed_one_left(tmp_path):
    with Store(tmp_path / "data") as store:
        command = [sys.executable, "-c", KILLED_BACKUP, tmp_path / "data", tmp_path / "disk" / "a"]
        assert subprocess.run(command).returncode == -signal.SIGKILL
        assert [name[:8] for name in os.listdir(tmp_path / "disk")] == [".backup-"]
        (tmp_path / "disk" / ".backup-of-0.1.0" / "draft").mkdir(parents=True)
        back_up(store, tmp_path / "disk" / "b")
    assert os.listdir(tmp_path / "disk") == ["b"]
