"""Adds a study's tracks and pictures to its backup."""

import shutil
from pathlib import Path

from service.runtime.study.layout import ANALYSIS_FOLDER


def copy_analysis(folder: Path, target: Path) -> None:
    """Copy each recording's chunks, beside an analysis that may be running."""
    for record in (folder / ANALYSIS_FOLDER).glob("*/recording.json"):
        copy = target / ANALYSIS_FOLDER / record.parent.name
        copy.mkdir(parents=True)
        # The record first, so that it names no chunk that was written after the copy.
        shutil.copy2(record, copy)
        skipped = shutil.ignore_patterns(record.name, ".*")
        shutil.copytree(record.parent, copy, ignore=skipped, dirs_exist_ok=True)
