"""Estimates each category's share of time from the model's totals and a person's random checks.

The estimate is plain work sampling plus a correction from the model, so it is right on average
however wrong the model is:

1. Post-stratification (Cochran, Sampling Techniques, 5A.9) splits the time that the model gave to
   each category as the checks of that category split, and adds the time of missed workers.
2. It is mixed with plain sampling in the proportion that has the least variance, which ignores a
   useless model (power tuning; Angelopoulos, Duchi and Zrnic, PPI++, 2023).
3. Variance and skew come from leaving out one instant at a time (the jackknife), because workers
   seen together are not independent.
4. The interval is a score interval like Wilson's, with one more check assumed to go against each
   limit. That keeps its coverage where few errors, or none, have been seen.
   Time that no answer speaks for is added in quadrature, at its worst case.

Arrays may have leading axes, for many audits at once.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

TARGET = 0.05
"""Half the width of an interval that is narrow enough: work sampling's customary 5 points."""
MISSED = -1
"""The row of `counts` for people whom the tracker did not see."""
NOT_A_WORKER, CANNOT_TELL = -2, -1
"""The columns of `counts` after the categories."""
_CRITICAL = 1.96**2
_SLACK = 0.125
"""The least that is added to the variance, as a share of it. Counts are whole numbers, which makes
coverage swing by a point, so intervals aim at 96% to stay above 95%."""
_TINY = 1e-30


@dataclass(frozen=True, slots=True)
class Tally:
    """The answers of an audit, and the model's totals for the time that they were drawn from."""

    counts: Floats
    """[..., instant, model's category + 1, checker's category + 2]: the number of people."""
    weights: Floats
    """[..., instant]: in proportion to the camera time that each instant stands for."""
    done: Floats
    """[..., instant]: the part of its questions that was answered."""
    unseen: NDArray[np.bool_]
    """[instant]: false if the model was trained on it, so that it says nothing of the model."""
    model_crew: Floats
    """[model's category]: workers' time in each, over the camera time."""


class _Spread(NamedTuple):
    """What an interval's width depends on. Each is [..., category], in shares."""

    variance: Floats
    third_moment: Floats
    one_check: Floats
    """How far one more adverse check would move the share."""
    instants: Floats
    """The number of equally weighted instants that the checks are worth."""
    share: Floats
    untold: Floats
    unmet: Floats
    """With `untold`, the share of time that no answer speaks for. It could be anything."""

    def margins(self) -> tuple[Floats, Floats]:
        """Return the distances from the share down to the lower and up to the upper limit."""
        variance = self.variance + np.maximum(self.one_check**2, _SLACK * self.variance)
        wilson = _ratio(self.variance * (1 - 2 * self.share), self.share * (1 - self.share))

        def margin(side: int, room: Floats) -> Floats:
            # The variance grows towards an even split, as Wilson's does, and the way that the
            # errors lean. Skew is 1 where all go one way; a weak one is chance, hence the cube.
            growth = np.clip(side * wilson, -self.one_check, self.one_check)
            skew = np.minimum(side * self.third_moment / variance / self.one_check, 1)
            growth = np.where(skew > 0, np.maximum(growth, skew**3 * self.one_check), growth)
            slope = growth + self.one_check**3 / variance
            # Solves d^2 = critical * (variance + slope * d - d^2 / instants) for the distance d.
            a, b = 1 + _CRITICAL / self.instants, _CRITICAL * slope / 2
            distance: Floats = (b + np.sqrt(b**2 + a * _CRITICAL * variance)) / a
            return np.hypot(distance, room * (self.untold + self.unmet))

        return margin(-1, self.share), margin(1, 1 - self.share)


@dataclass(frozen=True, slots=True)
class ShareEstimate:
    """Shares of all workers' time in view, with 95% limits. Each is [..., category]."""

    share: Floats
    low: Floats
    high: Floats
    missed: Floats
    """[...]: the share of that time in which the tracker did not see the worker."""
    _spread: _Spread

    @property
    def half_width(self) -> Floats:
        """[...]: of the widest interval."""
        widest: Floats = (self.high - self.low).max(axis=-1) / 2
        return widest

    def growth_needed(self) -> float | None:
        """Foresee by what factor one audit must grow to reach `TARGET`. None if it never will."""
        if self.half_width <= TARGET:
            return 1.0
        growth, now = np.geomspace(1.002, 500, 3000)[:, None], self._spread
        # Half the adverse check is taken as a rate, so that a lucky start promises no early end.
        # Plain sampling at an even split is the worst case.
        variance = now.variance + now.one_check**2 * (1 - 1 / growth) / 2
        below, above = now._replace(
            variance=np.minimum(variance, 0.25 / now.instants) / growth,
            third_moment=now.third_moment / growth**2,
            one_check=now.one_check / growth,
            instants=now.instants * growth,
            unmet=now.unmet / growth,
        ).margins()
        widths = np.minimum(below, self.share) + np.minimum(above, 1 - self.share)
        enough = growth[widths.max(axis=-1) <= 2 * TARGET]
        return float(enough[0, 0]) if len(enough) else None


def estimate_shares(tally: Tally) -> ShareEstimate:
    """At least one answer must name a category."""
    people = tally.counts * tally.weights[..., None, None]
    answers = people.sum(axis=-2)
    plain = _shares(_with_each_left_out(answers[..., :NOT_A_WORKER], axis=-2))
    unseen = _with_each_left_out(people * tally.unseen[:, None, None], axis=-3)
    camera_time = _with_each_left_out(tally.weights * tally.done * tally.unseen, axis=-1)
    stratified = _post_stratified(unseen, camera_time, tally.model_crew)
    correction = stratified - _shares(unseen[..., :NOT_A_WORKER].sum(axis=-2))
    # Where no checked worker is left, the model has nothing to be corrected by.
    correction *= unseen[..., :NOT_A_WORKER].sum(axis=(-2, -1))[..., None] > 0

    base, change = _influence(plain), _influence(correction)
    trust = -_ratio((base * change).sum(axis=(-2, -1)), (change**2).sum(axis=(-2, -1)))
    trust = np.clip(trust, 0, 1)[..., None]
    share = _shares(np.maximum(plain[..., 0, :] + trust * correction[..., 0, :], 0))
    influence = base + trust[..., None] * change

    untold, unmet = _unknown_shares(people.sum(axis=-3), tally)
    crews = _shares(answers[..., :NOT_A_WORKER].sum(axis=-1))
    one_instant = (crews**2).sum(axis=-1, keepdims=True)
    one_answer = (crews * tally.weights).sum(-1) / answers[..., :NOT_A_WORKER].sum(axis=(-2, -1))
    squares = influence**2
    variance = squares.sum(axis=-2)
    # Errors come one at a time or a whole crew at once. Until some are seen, assume the crew.
    error = np.maximum(np.sqrt(_ratio((squares**2).sum(axis=-2), variance)), one_answer[..., None])
    spread = _Spread(
        variance=variance,
        third_moment=(squares * influence).sum(axis=-2),
        one_check=error + np.maximum(one_instant - error, 0) / (1 + variance / error**2),
        instants=1 / one_instant,
        share=share,
        untold=untold,
        unmet=unmet,
    )
    below, above = spread.margins()
    workers = np.delete(people.sum(axis=-3), NOT_A_WORKER, axis=-1).sum(axis=-1)
    missed = _shares(workers)[..., MISSED]
    low, high = np.maximum(share - below, 0), np.minimum(share + above, 1)
    return ShareEstimate(share, low, high, missed, spread)


def _post_stratified(people: Floats, camera_time: Floats, model_crew: Floats) -> Floats:
    """[..., model's category + 1, checker's category + 2] to shares [..., category]."""
    told = people[..., :CANNOT_TELL]
    overall = _shares(told.sum(axis=-2, keepdims=True))
    checked = told.sum(axis=-1, keepdims=True)
    splits = np.where(checked > 0, _ratio(told, checked), overall)[..., :-1]
    missed_crew = _ratio(people[..., MISSED, :].sum(axis=-1), camera_time)[..., None]
    return _shares(model_crew @ splits[..., :MISSED, :] + missed_crew * splits[..., MISSED, :])


def _unknown_shares(people: Floats, tally: Tally) -> tuple[Floats, Floats]:
    """Return the shares of time that could not be told, and in categories that no check has met."""
    missed_crew = _ratio(people[..., MISSED, :].sum(axis=-1), (tally.weights * tally.done).sum(-1))
    model_crew = np.broadcast_to(tally.model_crew, (*missed_crew.shape, len(tally.model_crew)))
    crew = np.concatenate([model_crew, missed_crew[..., None]], axis=-1)
    time = crew[..., None] * _shares(people)
    unmet = (crew * ~people.any(axis=-1)).sum(axis=-1)
    whole = crew.sum(axis=-1) - time[..., NOT_A_WORKER].sum(axis=-1)
    return (time[..., CANNOT_TELL].sum(axis=-1) / whole)[..., None], (unmet / whole)[..., None]


def _with_each_left_out(values: Floats, axis: int) -> Floats:
    """Sum over the instants: first all of them, then all but each in turn."""
    total = values.sum(axis=axis, keepdims=True)
    return np.concatenate([total, total - values], axis=axis)


def _influence(estimates: Floats) -> Floats:
    """Return each instant's jackknife influence, scaled so that its squares add to the variance."""
    left_out = estimates[..., 1:, :]
    count = left_out.shape[-2]
    influence: Floats = (left_out.mean(axis=-2, keepdims=True) - left_out) * np.sqrt(1 - 1 / count)
    return influence


def _shares(amounts: Floats) -> Floats:
    return _ratio(amounts, amounts.sum(axis=-1, keepdims=True))


def _ratio(part: Floats, whole: Floats) -> Floats:
    """Divide, giving zero where both are zero."""
    return part / np.maximum(whole, _TINY)
