"""Reads BORIS projects and exports. The observation's time offset is taken off each time."""

import itertools
import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from service.domain.label_formats.annotation import Annotation
from service.domain.tables import MissingColumns, TableFile, TimeReader, name_key

_MEDIA_COLUMNS = dict.fromkeys(("media_file_name", "media_file_path", "media_file"), "media")
_OPTIONAL_COLUMNS = ("media", "source", "observation_id", "subject", "time_offset_s")


def read_boris_project(project: Any) -> Iterator[Annotation]:
    """A state event is logged twice, at its start and its end. Point events have no duration."""
    states = {x["code"] for x in project["behaviors_conf"].values() if "State" in x["type"]}
    for title, observation in project["observations"].items():
        offset_s = float(observation.get("time offset") or 0)
        events = sorted((x for x in observation["events"] if x[2] in states), key=lambda x: x[0])
        marks = ((title, float(t) - offset_s, who, code, 0) for t, who, code, *_ in events)
        # The first player plays its files one after another, on one clock.
        videos = (observation.get("file") or {}).get("1") or [title]
        lengths = [observation["media_info"]["length"][video] for video in videos[:-1]]
        edges = [0, *itertools.accumulate(lengths), float("inf")]
        for each in _paired(marks):
            begins_in = max(bisect_right(edges, each.start_s) - 1, 0)
            for n in range(begins_in, bisect_left(edges, each.end_s)):
                video, start_s, end_s = videos[n], edges[n], edges[n + 1]
                first, last = max(each.start_s, start_s), min(each.end_s, end_s)
                if first < last:
                    yield each._replace(video=video, start_s=first - start_s, end_s=last - start_s)


def _paired(marks: Iterable[tuple[str, float, str, str, int]]) -> Iterator[Annotation]:
    running: dict[tuple[str, str, str], tuple[float, int]] = {}
    for video, t, who, behavior, row in marks:
        if begun := running.pop((video, who, behavior), None):
            yield Annotation(video, begun[0], t, behavior, who, row=begun[1])
        else:
            running[video, who, behavior] = t, row
    for (video, _, behavior), (t, _) in running.items():
        raise ValueError(f"{behavior!r} starts at {t:g} s in {video}, and never stops. End it.")


def read_boris_export(file: TableFile) -> list[Annotation] | None:
    """Aggregated events, with a row for each, or tabular ones, with a row for each end."""
    rows, aliases = None, _MEDIA_COLUMNS | {"behavior_type": "status"}
    for times in (("time",), ("start_s", "stop_s")):
        with suppress(MissingColumns):
            if rows is None:
                rows = file.rows(("behavior", "status", *times), _OPTIONAL_COLUMNS, aliases)
    if rows is None:
        return None
    above = {name_key(row[0]): row[1] for row in file.preamble if len(row) > 1}
    clock = TimeReader(row.get("time") or row.get("start_s", "") for _, row in rows)
    videos: defaultdict[str, set[str]] = defaultdict(set)
    whole, marks = [], []
    for number, row in rows:
        if row["status"].upper() == "POINT":
            continue
        title = row.get("observation_id") or above.get("observation id", "")
        played = _first_players_files(row) or [title]
        video = played[0]
        videos[title].update(played)
        if len(videos[title]) > 1:
            raise ValueError("an observation runs over several videos. Give the .boris project.")
        who = "" if row.get("subject") == "No focal subject" else row.get("subject", "")
        offset = row.get("time_offset_s") or above.get("time offset (s)") or "0"
        start_s, *end_s = (
            clock.seconds(f"row {number}: {name}", row[name]) - clock.seconds("offset", offset)
            for name in ("time", "start_s", "stop_s")
            if name in row
        )
        if end_s:
            whole.append(Annotation(video, start_s, end_s[0], row["behavior"], who, row=number))
        else:
            marks.append((video, start_s, who, row["behavior"], number))
    return [*whole, *_paired(marks)]


def _first_players_files(row: Mapping[str, str]) -> list[str]:
    """BORIS 8 lists them under Source. The file that it gives a row ignores the time offset."""
    if listed := re.match(r"player #1:([^|]+)", row.get("source", "")):
        return listed[1].split(";")
    return [] if row.get("media", "") in ("", "NA", "Not found") else [row["media"]]
