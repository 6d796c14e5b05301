"""What the commands that look after a data folder do with a study."""

import pytest

from capture.errors import InputError
from harness.studies import add_analysed, standing_at
from service.cli.commands.backup import backup
from service.cli.commands.check import check
from service.cli.startup.study import run_study
from service.runtime.study.library import Library
from service.store import Store


def test_a_backup_holds_the_tracks_that_cannot_be_made_again(tmp_path):
    (study := tmp_path / "study").mkdir()
    add_analysed(study, "bay.mp4", 5, [standing_at(lambda t: 0.5, 5)])
    Store(study).close()
    backup(tmp_path / "copy", study)
    check(tmp_path / "copy")

    def files(folder):
        found = (path for path in folder.glob(".workface/*/*") if path.is_file())
        return {path.relative_to(folder): path.read_bytes() for path in found}

    assert files(tmp_path / "copy") == files(study)
    assert Library(tmp_path / "copy", bool).recordings()[0].has_chunks


def test_retention_that_would_leave_the_footage_is_refused(tmp_path):
    (tmp_path / "site.toml").write_text("[store]\nretention_days = 7\n")
    with pytest.raises(InputError, match="cannot honour"):
        run_study(tmp_path, host=None, port=0, start=None, fps=None)
