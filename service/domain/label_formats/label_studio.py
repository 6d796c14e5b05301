"""Reads Label Studio's exports: `TimelineLabels` on a video, or `Labels` on its sound."""

import re
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import unquote

from service.domain.label_formats.annotation import Annotation
from service.domain.tables import name_key

_FILE_NAME = re.compile(r"\.\w{2,4}(\?|$)")


def read_label_studio(export: Any, fps: float | None) -> Iterator[Annotation]:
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
            for start_s, end_s in _spans(value, fps or next(iter(rates), None)):
                for activity in value.get("timelinelabels") or value.get("labels") or ():
                    yield Annotation(video, start_s, end_s, activity)


def _spans(value: Mapping[str, Any], fps: Any) -> Iterator[tuple[float, float]]:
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
