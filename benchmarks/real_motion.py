"""The default model on real people's skeletons, without pictures

Neither set trains the model. Half of each was looked at while it was designed: every other
glassblowing clip, and Northwestern-UCLA's subjects 1 to 5. Shares are of time.

`glassblowing` is inertial motion capture of one glassblower, all of it work (Olivas-Padilla,
Glushkova and Manitsaris). `nucla` is Kinect clips of ten people (Wang et al. 2014). Its label
covers a whole clip, with the walk up to the action, so no row can reach 100.
"""

from collections import Counter
from collections.abc import Sequence

from benchmarks.page import DATA, table
from service.default_model import DEFAULT_MODEL
from service.default_model.footage import CATEGORIES
from service.domain.site import DEFAULT_CATEGORIES
from service.recognition.dataset import Recording, load_recordings
from service.recognition.model import Model, load_model
from service.recognition.recognizer import recognize

NUCLA_ROWS = (("sit_down", "stand_up"), ("pick_up",), ("drop",), ("carry",), ("walk",))
LAST_SUBJECT_SEEN = "s05"


def shares(model: Model, recordings: Sequence[Recording]) -> list[str]:
    seconds: Counter[str | None] = Counter()
    for recording in recordings:
        for span in recognize(model, recording.track):
            seconds[DEFAULT_CATEGORIES.get(span.activity)] += span.end_s - span.start_s
    return [f"{100 * seconds[x] / seconds.total():.1f}" for x in (*CATEGORIES, None)]


def measure() -> str:
    model = load_model(DEFAULT_MODEL)
    glassblowing, nucla = (
        load_recordings(DATA / "tracks" / name, DATA / "tracks" / name / "labels.csv")
        for name in ("glassblowing", "nucla")
    )
    groups = {"`glassblowing`": glassblowing, "the half not looked at": glassblowing[1::2]}
    for actions in NUCLA_ROWS:
        clips = [x for x in nucla if x.labels[0].activity in actions]
        groups[f"`nucla`: {', '.join(actions)}"] = clips
        if len(actions) > 1:
            unseen = [x for x in clips if x.labels[0].subject > LAST_SUBJECT_SEEN]
            groups["the subjects not looked at"] = unseen
    rows = [[name, *shares(model, recordings)] for name, recordings in groups.items()]
    return table(["called, %", *(f"`{x}`" for x in CATEGORIES), "`unknown`"], rows)
