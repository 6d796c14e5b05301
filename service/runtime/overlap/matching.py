"""Tells from their paths which visits to two cameras are one worker.

Each camera has a floor plan of its own. If the two see the same floor, one way of laying the plans
over each other makes nearly every step on that floor a step in both. After that, being in the same
place is enough. Walking that repeats itself proves nothing, since two crews who keep one beat in
different rooms agree as well.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

Paths = NDArray[np.complex128]
"""`[visit, second]`: x + iz on a camera's floor plan, or NaN."""

SAME_PLACE_M = 0.5
"""More allows for worse depth, and takes more neighbours for one worker."""
WALKING_M_PER_S = 0.4
PROOF_S = 30
"""Walking that must agree. Less finds an overlap sooner, and finds some by chance."""
AGREEING_SHARE = 0.7
"""Of the walking on shared floor. Crews who repeat one route in two rooms agree now and then."""
REPETITIVE = 0.6
"""Walking whose autocorrelation reaches this, at a lag of `SHORTEST_BEAT_S` or more, has a beat."""
SHORTEST_BEAT_S = 5
SHORTEST_MATCH_S = 2
LONGEST_STRAY_S = 2
POSTURE_PROOF_S = 15
ABSENT_S = 30
"""A camera that sees nobody for this long may be off, so it contradicts nothing."""
_GUESSES = 256
_REFINED_GUESSES = 8


class Alignment(NamedTuple):
    """Carries a point from the first camera's floor plan to the second's."""

    turn: complex
    shift: complex

    @classmethod
    def fit(cls, here: Paths, there: Paths) -> Self:
        turn = np.exp(1j * np.angle(np.vdot(here - here.mean(), there - there.mean())))
        return cls(complex(turn), complex(there.mean() - turn * here.mean()))

    def carry(self, points: Paths) -> Paths:
        return self.turn * points + self.shift


class VisitMatch(NamedTuple):
    """A visit to each camera, by one worker."""

    first: int
    second: int
    seconds: list[int]


def find_alignment(first: Paths, second: Paths, known: Alignment | None) -> Alignment | None:
    """Return an alignment that these paths prove, or `known` unless they contradict it."""
    if guess := _best_guess(first, second):
        agreed_s, missed_s = _evidence(guess.carry(first), second)
        agrees = agreed_s >= max(PROOF_S, AGREEING_SHARE * (agreed_s + missed_s))
        if agrees and _repetition(guess.carry(first), second) < REPETITIVE:
            return guess
    if known:
        agreed_s, missed_s = _evidence(known.carry(first), second)
        if missed_s < max(PROOF_S, agreed_s):
            return known
    return None


def _walking(paths: Paths) -> NDArray[np.bool_]:
    return np.abs(np.diff(paths)) > WALKING_M_PER_S


def _steps(paths: Paths, visits: NDArray[np.intp], seconds: NDArray[np.intp]) -> Paths:
    """`[2, N]`: where each begins and ends."""
    return np.array([paths[visits, seconds], paths[visits, seconds + 1]])


def _alike(here: Paths, there: Paths) -> NDArray[np.bool_]:
    start, end = here - there
    return np.asarray((np.abs(start) < SAME_PLACE_M) & (np.abs(end - start) < WALKING_M_PER_S))


def _best_guess(first: Paths, second: Paths) -> Alignment | None:
    """Fit an alignment by RANSAC: each pair of simultaneous steps proposes one."""
    a, seconds = np.nonzero(_walking(first))
    b, rows = np.nonzero(_walking(second)[:, seconds])
    if len(rows) < PROOF_S:
        return None
    here, there = _steps(first, a[rows], seconds[rows]), _steps(second, b, seconds[rows])

    def suited(guess: Alignment) -> NDArray[np.bool_]:
        return _alike(guess.carry(here), there)

    def refined(guess: Alignment) -> Alignment:
        for _ in range(3):
            if (chosen := suited(guess)).any():
                guess = Alignment.fit(here[:, chosen], there[:, chosen])
        return guess

    tried = range(0, len(rows), 1 + len(rows) // _GUESSES)
    guesses = [Alignment.fit(here[:, step], there[:, step]) for step in tried]
    guesses.sort(key=lambda guess: -suited(guess).sum())
    return max(map(refined, guesses[:_REFINED_GUESSES]), key=lambda guess: suited(guess).sum())


def _evidence(first: Paths, second: Paths) -> tuple[float, float]:
    """Count the seconds of walking that both cameras saw, and that one should have seen."""
    agreed = missed = 0
    for own, other in ((first, second), (second, first)):
        visits, seconds = np.nonzero(_walking(own))
        steps = _steps(own, visits, seconds)
        present = np.isfinite(other)
        b, rows = np.nonzero(present[:, seconds] | present[:, seconds + 1])
        here, there = steps[:, rows], _steps(other, b, seconds[rows])
        seen = np.unique(rows[_alike(here, there)])
        crossing_edge = np.isnan(there).any(axis=0) & (np.abs(here - there) < SAME_PLACE_M).any(0)
        awake = np.convolve(present.any(axis=0), np.ones(ABSENT_S + 1), "same") > 0
        due = np.isin(_squares(steps), _squares(other[present])).all(axis=0) & awake[seconds]
        due[seen] = due[rows[crossing_edge]] = False
        agreed, missed = agreed + len(seen), missed + int(due.sum())
    return agreed / 2, missed / 2


def _repetition(first: Paths, second: Paths) -> float:
    """Return the peak autocorrelation, from 0 to 1, of the steps that two views on one plan share.

    A step is a complex number, so a round that is repeated in a new direction counts too.
    """
    visits, seconds = np.nonzero(_walking(first))
    b, rows = np.nonzero(_walking(second)[:, seconds])
    steps = _steps(first, visits, seconds)
    shared = np.unique(rows[_alike(steps[:, rows], _steps(second, b, seconds[rows]))])
    velocity = np.zeros(first.shape[1], np.complex128)
    np.add.at(velocity, seconds[shared], steps[1, shared] - steps[0, shared])
    by_lag = np.abs(np.correlate(velocity, velocity, "full"))[len(velocity) - 1 :]
    return float(by_lag[SHORTEST_BEAT_S:].max() / max(by_lag[0], 1e-9))


def postures_differ(first: NDArray[np.float64], second: NDArray[np.float64]) -> bool:
    """Tell whether matched visits stoop or reach at different times. 1 is yes, 0 no, NaN unseen.

    One camera may simply see more of it, so each must have seen what the other did not.
    """
    only_first, only_second = ((first - second) == sign for sign in (1, -1))
    both = int((first + second == 2).sum())
    return bool(min(only_first.sum(), only_second.sum()) > max(both, POSTURE_PROOF_S))


def _squares(points: Paths) -> Paths:
    return np.round(points / SAME_PLACE_M)


def match_visits(alignment: Alignment, first: Paths, second: Paths) -> list[VisitMatch]:
    """Pair the two cameras' visits stretch by stretch, since a camera may swap numbers."""
    first = alignment.carry(first)
    shared = np.isfinite(first).astype(np.float32) @ np.isfinite(second).T
    candidates = []
    for a, b in np.argwhere(shared >= SHORTEST_MATCH_S).tolist():
        apart_m = np.abs(first[a] - second[b])
        both = np.flatnonzero(np.isfinite(apart_m))
        near = np.flatnonzero(apart_m[both] < SAME_PLACE_M)
        for run in np.split(both[near], np.flatnonzero(np.diff(near) > LONGEST_STRAY_S + 1) + 1):
            if len(run) >= SHORTEST_MATCH_S:
                candidates.append((apart_m[run].mean(), a, b, np.arange(run[0], run[-1] + 1)))
    # Nearest first, and one match at a time, or two who work side by side would become one.
    paired = np.zeros(first.shape, bool), np.zeros(second.shape, bool)
    matches = []
    for _, a, b, run in sorted(candidates, key=lambda each: each[0]):
        if len(free := run[~paired[0][a, run] & ~paired[1][b, run]]) >= SHORTEST_MATCH_S:
            paired[0][a, free] = paired[1][b, free] = True
            matches.append(VisitMatch(a, b, free.tolist()))
    return matches
