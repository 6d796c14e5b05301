"""The default model on real footage

Real clips without depth (trades, carrying, walking and waiting, from phones, stock and CCTV) are
sampled as in a work-sampling study: at a few instants, each person has a box and a category. The
boxes are DETR's, and the categories are model-labelled from still frames. A person is found when a
worker sighted within 0.3 s has the centre of its box inside theirs, matched one to one. A person
who is missed or `unknown` counts as wrong.

Seven calibration figures of the default model are fitted to these clips. Here they are fitted again
for each source without that source's clips, so no row is scored on what it was fitted to. The
design was chosen while looking at all of the clips, though, and the tracker uses DETR too, so
expect less on other footage. With so few observations, the first column is uncertain by about 7
points, and more since those of one clip are alike.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.page import DATA, table
from capture.evidence.names import HAND_MOTION
from service.default_model import DEFAULT_MODEL
from service.default_model.calibration import calibrate
from service.default_model.footage import CATEGORIES, ObservedPerson, Verdict, judge, observations
from service.recognition.model import Model, load_model

OPPOSITES = {"direct_work", "waiting"}


def held_out(model: Model, observed: Sequence[ObservedPerson]) -> list[Verdict]:
    verdicts = []
    for source in sorted({one.source for one in observed}):
        fitted = calibrate(model, [one for one in observed if one.source != source])
        verdicts += judge(fitted, [one for one in observed if one.source == source])
    return verdicts


def without_hand_motion(observed: Sequence[ObservedPerson]) -> list[ObservedPerson]:
    def blinded(one: ObservedPerson) -> ObservedPerson:
        if one.track is None:
            return one
        names = tuple(name.replace(HAND_MOTION, "unread") for name in one.track.evidence_names)
        return replace(one, track=replace(one.track, evidence_names=names))

    return [blinded(one) for one in observed]


def figures(verdicts: Sequence[Verdict]) -> list[str]:
    def share(test: Callable[[Verdict], bool], among: Sequence[str] | set[str]) -> str:
        return (
            f"{100 * np.mean([test(x) for x in verdicts if x.observation.category in among]):.0f}"
        )

    answered = [x for x in verdicts if x.category]
    return [
        share(lambda x: x.right, CATEGORIES),
        *(share(lambda x: x.right, [category]) for category in CATEGORIES),
        share(lambda x: {x.category, x.observation.category} == OPPOSITES, OPPOSITES),
        f"{np.mean([x.confidence - x.right for x in answered]):+.2f}",
    ]


def confusion(verdicts: Sequence[Verdict]) -> str:
    counts = Counter((x.observation.category, x.category) for x in verdicts)
    rows = [[f"`{true}`", *(counts[true, x] for x in (*CATEGORIES, None))] for true in CATEGORIES]
    return table(["label", *(f"`{x}`" for x in CATEGORIES), "missed or `unknown`"], rows)


def page(observed: Sequence[ObservedPerson]) -> str:
    model = load_model(DEFAULT_MODEL)
    variants = {
        "**The default model**": held_out(model, observed),
        "Without hand motion": held_out(model, without_hand_motion(observed)),
        "Without appearance": judge(replace(model, appearance=None), observed),
    }
    verdicts = next(iter(variants.values()))
    found = sum(one.track is not None for one in observed)
    header = ["", "category right, %", *(f"`{x}`" for x in CATEGORIES)]
    header += ["waiting and direct work swapped, %", "confidence less the share right"]
    return "\n\n".join(
        [
            f"**{found} of {len(observed)} people are found ({found / len(observed):.0%})**, in "
            f"{len({one.clip for one in observed})} clips from "
            f"{len({one.source for one in observed})} sources. {len(verdicts)} have a category.",
            table(header, [[name, *figures(own)] for name, own in variants.items()]),
            "What each label was taken for:",
            confusion(verdicts),
        ]
    )


def measure() -> str:
    with TemporaryDirectory() as cache:
        return page(list(observations(DATA / "footage", Path(cache))))
