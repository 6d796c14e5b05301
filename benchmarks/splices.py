"""Cuts labelled recordings at their steps, and joins the pieces into new sequences."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from capture.skeleton.tracks import Track, concatenate
from service.recognition.dataset import Recording
from service.recognition.labels import Label

SUB_GOAL = "picking_objects"
PAUSE = "null"
DEVIATIONS = ("skipped", "added", "out_of_order", "too_long")
_FRAME_S = 1 / 30


class Piece(NamedTuple):
    label: Label
    track: Track


class Splice(NamedTuple):
    kind: str
    recording: Recording
    altered_s: tuple[float, float]


def pieces_of(recording: Recording) -> list[Piece]:
    pieces = [Piece(x, recording.track.between(x.start_s, x.end_s)) for x in recording.labels]
    return [piece for piece in pieces if len(piece.track)]


def joined(kind: str, before: list[Piece], altered: list[Piece], after: list[Piece]) -> Splice:
    pieces = [*before, *altered, *after]
    edges = np.cumsum([0, *(len(piece.track) for piece in pieces)])
    times, name = (edges * _FRAME_S).tolist(), f"{pieces[0].label.sequence}-{kind}"
    track = replace(
        concatenate([piece.track for piece in pieces]), t=np.arange(edges[-1]) * _FRAME_S
    )
    labels = tuple(
        replace(piece.label, sequence=name, start_s=start_s, end_s=end_s)
        for piece, start_s, end_s in zip(pieces, times, times[1:], strict=False)
    )
    period = times[len(before)], times[len(before) + len(altered)]
    return Splice(kind, Recording(name, track, labels), period)


def splices(recordings: Sequence[Recording], seed: int) -> Iterator[Splice]:
    """For each of one subject's recordings, one splice of each kind that it allows."""
    rng = np.random.default_rng(seed)
    takes = [pieces_of(recording) for recording in recordings]

    def any_of(options):
        return [options[rng.integers(len(options))]] if len(options) else []

    for take in takes:
        goal, names = take[0].label.goal, [piece.label.activity for piece in take]
        same = [other for other in takes if other[0].label.goal == goal and other is not take]
        others = [other for other in takes if other[0].label.goal != goal]
        inner = [i for i in range(1, len(take) - 1) if names[i] != PAUSE]
        # Without one of several like steps, most goals are still done normally.
        once = [i for i in inner if Counter(names)[names[i]] == 1]
        twins = [
            (i, other[j])
            for i in inner
            for other in same
            for j in range(1, len(other) - 1)
            if [piece.label.activity for piece in other[j - 1 : j + 2]] == names[i - 1 : i + 2]
        ]
        for i, twin in any_of(twins):
            yield joined("control", take[:i], [twin], take[i + 1 :])
        for other in any_of(others):
            yield joined("switch", take, other, [])
        for i in any_of(inner if goal != SUB_GOAL else []):
            for other in any_of([each for each in others if each[0].label.goal == SUB_GOAL]):
                yield joined("sub_goal", take[: i + 1], other, take[i + 1 :])
        for i in any_of(once):
            yield joined("skipped", take[:i], [], take[i + 1 :])
        own = {piece.label.activity for other in (take, *same) for piece in other} | {PAUSE}
        foreign = [piece for other in others for piece in other if piece.label.activity not in own]
        for i in any_of(inner):
            for piece in any_of(foreign):
                extra = Piece(replace(piece.label, goal=goal), piece.track)
                yield joined("added", take[: i + 1], [extra], take[i + 1 :])
        for i in any_of([i for i in inner if i + 1 in inner and (i in once or i + 1 in once)]):
            yield joined("out_of_order", take[:i], [take[i + 1], take[i]], take[i + 2 :])
        for i in any_of(inner):
            slowed = take[i].track[np.repeat(np.arange(len(take[i].track)), 5)]
            yield joined("too_long", take[:i], [Piece(take[i].label, slowed)], take[i + 1 :])
