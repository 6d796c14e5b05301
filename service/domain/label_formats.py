"""Reads the rows of a label file, or of what ELAN, BORIS or Label Studio saved."""

import itertools
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import unquote
from xml.etree import ElementTree

from capture.errors import InputError
from service.domain.tables import MissingColumns, Row, TableFile, TimeReader, clean_name, name_key

REQUIRED_COLUMNS = ("sequence", "start_s", "end_s", "activity")
OPTIONAL_COLUMNS = ("subject", "goal", "object_state", "worker")
# `source`, so that the output of `analyze`, once corrected, is a label file.
_ALIASES = {"source": "sequence", "video": "sequence"}
_BORIS_MEDIA = dict.fromkeys(("media_file_name", "media_file_path", "media_file"), "media")
_BORIS_COLUMNS = ("media", "source", "observation_id", "subject", "time_offset_s")
_WORKER = re.compile(r"(?:.*worker\W?_?)?(\d{1,6})", re.IGNORECASE)
_FILE_NAME = re.compile(r"\.\w{2,4}(\?|$)")

Json = Any


class _Annotation(NamedTuple):
    video: str
    start_s: float
    end_s: float
    activity: str
    who: str = ""
    """A person's name, or a worker's number as in `worker 2`."""
    goal: str = ""
    row: int = 0


def label_rows(file: TableFile, fps: float | None = None) -> list[Row]:
    """The format is told by the content. `fps` is the rate at which Label Studio counted frames."""
    try:
        start = file.text.lstrip()[:200]
        if re.match(r"<(\?xml|ANNOTATION_DOCUMENT)", start):
            return _as_rows(_elan(ElementTree.fromstring(file.content), file.path.stem))
        if re.match(r"(\[\s*)?\{\s*\"", start):
            found = json.loads(file.text)
            is_boris = isinstance(found, dict) and "observations" in found
            return _as_rows(_boris_project(found) if is_boris else _label_studio(found, fps))
        try:
            return file.rows(REQUIRED_COLUMNS, OPTIONAL_COLUMNS, _ALIASES)
        except MissingColumns:
            if (exported := _boris_export(file)) is None:
                raise
            return _as_rows(exported)
    except ValueError as error:
        raise InputError(f"{file.path}: {error}") from None
    except (LookupError, TypeError, AttributeError, SyntaxError, RecursionError) as error:
        raise InputError(
            f"{file.path} is not a whole ELAN file, BORIS project or Label Studio export "
            f"({type(error).__name__}: {error}). Save it again."
        ) from None


def _as_rows(annotations: Iterable[_Annotation]) -> list[Row]:
    rows = []
    for number, each in enumerate(annotations, 1):
        worker = _WORKER.fullmatch(each.who)
        texts = {
            "sequence": re.split(r"[/\\]", each.video)[-1],
            "start_s": f"{each.start_s:.4f}",
            "end_s": f"{each.end_s:.4f}",
            "activity": each.activity,
            "subject": "" if worker else each.who,
            "worker": worker[1] if worker else "",
            "goal": each.goal,
        }
        rows.append((each.row or number, {name: clean_name(x) for name, x in texts.items()}))
    return rows


def _elan(document: ElementTree.Element, own_name: str) -> Iterator[_Annotation]:
    """Activities are on the tiers named for them or for a worker, or else on all top tiers."""
    if document.tag != "ANNOTATION_DOCUMENT":
        raise ValueError("it is XML, but not an ELAN file (.eaf).")
    media = [each.attrib for each in document.iterfind("HEADER/MEDIA_DESCRIPTOR")]
    video = min(media, key=lambda each: "audio" in each.get("MIME_TYPE", ""), default={})
    name, origin_ms = unquote(video.get("MEDIA_URL", own_name)), int(video.get("TIME_ORIGIN", 0))
    slots = {x.get("TIME_SLOT_ID"): x.get("TIME_VALUE") for x in document.iter("TIME_SLOT")}
    by_id = {x.get("ANNOTATION_ID"): x for x in document.iterfind("TIER/ANNOTATION/*")}

    def spans(tier: ElementTree.Element) -> Iterator[tuple[float, float, str]]:
        for annotation in tier.iterfind("ANNOTATION/*"):
            if text := annotation.findtext("ANNOTATION_VALUE", "").strip():
                for _ in range(20):  # a dependent tier's annotation has its parent's times
                    annotation = by_id.get(annotation.get("ANNOTATION_REF", ""), annotation)
                start, end = (slots[annotation.attrib[f"TIME_SLOT_REF{n}"]] for n in (1, 2))
                if start is None or end is None:
                    raise ValueError(f"the annotation {text!r} has no times. Align it in ELAN.")
                yield (int(start) + origin_ms) / 1000, (int(end) + origin_ms) / 1000, text

    tiers = {tier.attrib["TIER_ID"]: tier for tier in document.iterfind("TIER")}
    goal_tiers = [tiers.pop(x) for x in list(tiers) if "goal" in name_key(x)]
    named = [x for x in tiers if "activit" in name_key(x) or _WORKER.fullmatch(x)]
    for title in named or [x for x, tier in tiers.items() if not tier.get("PARENT_REF")]:
        person = tiers[title].get("PARTICIPANT", "")
        who = title if _WORKER.fullmatch(title) else person
        goals = [
            x for tier in goal_tiers if tier.get("PARTICIPANT", "") == person for x in spans(tier)
        ]
        for start_s, end_s, activity in spans(tiers[title]):
            goal = next((x for a, b, x in goals if a <= (start_s + end_s) / 2 < b), "")
            yield _Annotation(name, start_s, end_s, activity, who, goal)


def _boris_project(project: Json) -> Iterator[_Annotation]:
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
            for video, (start_s, end_s) in zip(videos, itertools.pairwise(edges), strict=True):
                first, last = max(each.start_s, start_s), min(each.end_s, end_s)
                if first < last:
                    yield each._replace(video=video, start_s=first - start_s, end_s=last - start_s)


def _paired(marks: Iterable[tuple[str, float, str, str, int]]) -> Iterator[_Annotation]:
    running: dict[tuple[str, str, str], tuple[float, int]] = {}
    for video, t, who, behavior, row in marks:
        if begun := running.pop((video, who, behavior), None):
            yield _Annotation(video, begun[0], t, behavior, who, row=begun[1])
        else:
            running[video, who, behavior] = t, row
    for (video, _, behavior), (t, _) in running.items():
        raise ValueError(f"{behavior!r} starts at {t:g} s in {video}, and never stops. End it.")


def _boris_export(file: TableFile) -> list[_Annotation] | None:
    """Aggregated events, with a row for each, or tabular ones, with a row for each end."""
    rows, aliases = None, _BORIS_MEDIA | {"behavior_type": "status"}
    for times in (("time",), ("start_s", "stop_s")):
        with suppress(MissingColumns):
            if rows is None:
                rows = file.rows(("behavior", "status", *times), _BORIS_COLUMNS, aliases)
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
            whole.append(_Annotation(video, start_s, end_s[0], row["behavior"], who, row=number))
        else:
            marks.append((video, start_s, who, row["behavior"], number))
    return [*whole, *_paired(marks)]


def _first_players_files(row: Mapping[str, str]) -> list[str]:
    """BORIS 8 lists them under Source. The file that it gives a row ignores the time offset."""
    if listed := re.match(r"player #1:([^|]+)", row.get("source", "")):
        return listed[1].split(";")
    return [] if row.get("media", "") in ("", "NA", "Not found") else [row["media"]]


def _label_studio(export: Json, fps: float | None) -> Iterator[_Annotation]:
    """The JSON export, or JSON-MIN. Of a task's annotations, the ground truth or the last."""
    for task in export if isinstance(export, list) else [export]:
        data = task.get("data", task)
        if "annotations" in task:
            done = [each for each in task["annotations"] if not each.get("was_cancelled")]
            done.sort(key=lambda each: bool(each.get("ground_truth")))
            values = (
                [each["value"] for each in done[-1]["result"] if "value" in each] if done else []
            )
        else:
            lists = (each for each in task.values() if isinstance(each, list))
            values = [value for each in lists for value in each if isinstance(value, dict)]
        if not values:
            continue
        texts = [each for each in data.values() if isinstance(each, str)]
        address = data.get("video") or min(texts, key=lambda x: not _FILE_NAME.search(x))
        # A local file's path follows `?d=`, and an upload's name gains a random prefix.
        video = unquote(address.split("?d=")[-1].partition("?")[0])
        video = re.sub(r"(upload/\d+/)[0-9a-f]{8}-", r"\1", video)
        rates = [x["framesCount"] / x["duration"] for x in values if x.get("duration")]
        rates += [data[key] for key in data if name_key(key) in ("fps", "framerate", "frame rate")]
        for value in values:
            for start_s, end_s in _label_studio_spans(value, fps or next(iter(rates), None)):
                for activity in value.get("timelinelabels") or value.get("labels") or ():
                    yield _Annotation(video, start_s, end_s, activity)


def _label_studio_spans(value: Mapping[str, Json], fps: Json) -> Iterator[tuple[float, float]]:
    """Regions on the sound are in seconds. Frames count from 1, and a range includes its end."""
    if "start" in value and "end" in value:
        yield float(value["start"]), float(value["end"])
    if "ranges" in value and not fps:
        raise ValueError(
            "its labels count frames, and it does not say at what rate. Convert it with "
            "`workface import FILE --fps N -o labels.csv`, where N is the frameRate of the "
            "project's Video tag: 24 if it has none."
        )
    for frames in value.get("ranges", ()):
        yield (frames["start"] - 1) / float(fps), frames["end"] / float(fps)
