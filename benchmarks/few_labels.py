"""Accuracy against minutes of labels

A site labels a few minutes of a few people, and leaves the rest of their tracks unlabelled. Here
runs of rows, 10 s long, are drawn in turn from each person's tracks, favouring activities that are
still rare, until the minutes are spent. UW-IOM's labels come from four people, and are scored on
the three of its [first fold](recognition.md). UTKinect's come from the five odd subjects, with
unlabelled time as a class, and are scored on the five even subjects. No setting was chosen on those
who are scored. Figures are frame accuracy / F1 at 50%, online, from one draw and one training each,
so differences of a point or two are noise.

The default model has learned from UW-IOM, so pre-training is left out there.
"""

import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from benchmarks.page import table
from benchmarks.recognition_sets import BACKGROUND, options_for, protocols, trained
from service.recognition.dataset import Recording
from service.recognition.metrics import Decoding, score
from service.recognition.model import Model
from service.recognition.recognizer import HINDSIGHT_S, recognize

MINUTES, COMPARED = (1.5, 3, 6), 3
PEOPLE = {"UW-IOM": "s02 s05 s11 s18", "UTKinect": "s01 s03 s05 s07 s09"}
RECIPES = {
    "One network, from nothing": {"networks": 1, "pretrained": None, "self_training": False},
    "Two networks": {"pretrained": None, "self_training": False},
    "And pre-training": {"self_training": False},
    "**And self-training: the default**": {},
}
RUN_S, CANDIDATES = 10.0, 8


def with_few_labels(recordings: Sequence[Recording], seconds: float) -> list[Recording]:
    rng, seen = np.random.default_rng(0), Counter()
    left = {one.name: list(one.labels) for one in recordings}
    for labels in itertools.cycle(left.values()):
        if seconds <= 0 or not any(left.values()):
            break
        starts = rng.choice([label.start_s for label in labels], CANDIDATES) if labels else [0]
        runs = [[x for x in labels if start <= x.start_s < start + RUN_S] for start in starts]
        rarity = [sum((1 + seen[a]) ** -2.0 for a in {x.activity for x in run}) for run in runs]
        for label in runs[int(np.argmax(rarity))]:
            labels.remove(label)
            seen[label.activity] += 1
            seconds -= label.end_s - label.start_s
    return [
        replace(one, labels=tuple(x for x in one.labels if x not in left[one.name]))
        for one in recordings
    ]


def data(name: str, minutes: float) -> tuple[list[Recording], list[Recording]]:
    kept, tested = next(one for one in protocols() if one.name == name).splits[0]
    people = [one for one in kept if one.labels[0].subject in PEOPLE[name].split()]
    return with_few_labels(people, 60 * minutes), tested


def figures(model: Model, tested: Sequence[Recording], delay_s: float = 2.0) -> str:
    spans = (recognize(model, one.track, delay_s) for one in tested)
    decodings = [
        Decoding(x.name, x.labels, y, x.track.t) for x, y in zip(tested, spans, strict=True)
    ]
    scores = score(decodings, [BACKGROUND])
    return f"{100 * scores.accuracy:.1f} / {100 * scores.f1[50]:.1f}"


def column(name: str, minutes: float) -> list[str]:
    kept, tested = data(name, minutes)
    cells = []
    for number, changes in enumerate(RECIPES.values()):
        between = 0 < number < len(RECIPES) - 1
        if (between and minutes != COMPARED) or (name, number) == ("UW-IOM", 2):
            cells.append("")
            continue
        model = trained(f"{name}, {minutes} minutes, {number}", kept, options_for(name, **changes))
        cells.append(figures(model, tested))
    return [*cells, figures(model, tested, HINDSIGHT_S)]


def measure() -> str:
    cases = list(itertools.product(PEOPLE, MINUTES))
    rows = zip([*RECIPES, "The default, with hindsight"], *(column(*x) for x in cases), strict=True)
    return table(["training", *(f"{name}, {minutes:g} min" for name, minutes in cases)], list(rows))
