"""`workface import`: writes other tools' skeletons as track files, and their labels as CSV."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from operator import attrgetter
from pathlib import Path

from capture.errors import InputError
from capture.files import replace_file
from capture.skeleton.importers.files import can_import, import_files
from capture.skeleton.tracks import UNIX_TIMES_FROM_S, write_track
from service.domain.label_formats import OPTIONAL_COLUMNS, REQUIRED_COLUMNS
from service.domain.spreadsheet import BYTE_ORDER_MARK, table_csv
from service.recognition.labels import read_labels

_LABEL_SUFFIXES = (".eaf", ".boris", ".xlsx", ".tsv")


def import_tracks(
    inputs: Sequence[Path],
    folder: Path,
    fps: float | None,
    size: tuple[int, int] | None,
    epoch: float,
) -> None:
    """Prints each new file's path. A bad input is named at the end, and costs no others."""
    faults = []
    for result in import_files([path for x in inputs for path in _files(x)], fps, size):
        if isinstance(result, InputError):
            faults.append(str(result))
            continue
        name, people = result
        tracks = {folder / f"{name}_worker{n}.npz": track for n, track in enumerate(people, 1)}
        if not tracks:
            faults.append(f"Nobody is in view for half a second or more in {name}.")
        elif taken := next((path for path in tracks if path.exists()), None):
            faults.append(f"{taken} exists, and labels may refer to it. Name another folder.")
        elif epoch and people[0].t[0] > UNIX_TIMES_FROM_S:
            faults.append(f"{name} is dated by its own times. Leave out --start.")
        else:
            for path, track in tracks.items():
                write_track(path, replace(track, t=track.t + epoch))
                print(path)
    if faults:
        raise InputError("\n".join(faults))


def import_labels(inputs: Sequence[Path], output: Path, fps: float | None) -> None:
    if output.exists():
        raise InputError(f"{output} exists, and may hold corrections. Name a new file.")
    columns = REQUIRED_COLUMNS + OPTIONAL_COLUMNS
    labels = [label for path in inputs for label in read_labels(path, fps=fps)]
    text = "".join(table_csv(columns, map(attrgetter(*columns), labels)))
    replace_file(output, (BYTE_ORDER_MARK + text).encode())
    print(output)


def _files(given: Path) -> Iterator[Path]:
    if given.suffix.lower() in _LABEL_SUFFIXES:
        raise InputError(
            f"{given} seems to hold labels. Give it to --labels as it is, or convert it with "
            "-o labels.csv."
        )
    if not given.is_dir():
        if not given.exists():
            raise InputError(f"{given} does not exist. Name a file, or a folder of them.")
        yield given
        return
    paths = sorted(given.glob("[!.]*"), key=str)
    # Beside skeletons, a table is their labels, and `NAME_workerN.npz` an earlier import.
    found = [x for x in paths if can_import(x) and not x.match("*_worker[0-9]*.npz")]
    found = [path for path in found if path.suffix.lower() != ".csv"] or found
    if skipped := sorted(set(paths) - set(found)):
        names = ", ".join(path.name for path in skipped[:20])
        more = f" and {len(skipped) - 20} more" if skipped[20:] else ""
        print(f"Skipped in {given}: {names}{more}.", file=sys.stderr)
    if not found:
        raise InputError(f"{given} holds no OpenPose, COCO-17, Kinect, NTU or BVH files.")
    yield from found
