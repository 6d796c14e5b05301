"""The few figures that are fitted to real footage: the picture's vote, and the confidence."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp

from capture.evidence.names import APPEARANCES
from capture.skeleton.feature_stream import FeatureStream
from service.default_model.footage import CATEGORIES, ObservedPerson, judge
from service.domain.site import DEFAULT_CATEGORIES
from service.recognition.appearance import AppearanceModel, appearances, recent_mean
from service.recognition.arrays import Doubles, Indices, Singles, log_softmax
from service.recognition.model import Model
from service.recognition.rejection import RAW_ODDS
from service.recognition.scoring import score_run
from service.recognition.training.calibration import fit_odds
from service.recognition.training.hybrid import SCORE_WEIGHT

_WORK = {"working": 1, "climbing": 0.2}
_LIFT = {"carrying": 0.8, "working": 0.15}
LOOKS: dict[str, dict[str, float]] = {
    "overhead_work": _WORK,
    "tool_work": _WORK,
    "low_work": _WORK,
    "pick_up": _LIFT,
    "put_down": _LIFT,
    "carry": {"carrying": 1},
    # One picture hardly tells walking from standing. Motion does.
    "walk": {"walking": 0.6, "resting": 0.4, "climbing": 0.2},
    "idle": {"resting": 0.6, "walking": 0.4, "climbing": 0.2},
    "climb": {"climbing": 1},
}
"""How well each appearance suits each activity."""
_ALWAYS = 0.02
_LEVEL = 0.2
"""Where the skeleton is unfamiliar, a picture that suits nothing this well leaves it `unknown`."""
PRIOR = np.array([1.0, 0, 0, 0, 0])
"""The picture's weight against the skeleton's, then the log odds of each category."""
_WEIGHT_WITH_DEPTH = 0.5
"""The picture's, where depth shows the hands. The footage has none, so this is not fitted."""
_PRIOR_SPREAD = np.array([1.0, 0.15, 0.15, 0.15, 0.15])


def with_vote(model: Model, figures: Doubles) -> Model:
    looks = [[LOOKS[x].get(name, 0) for x in model.activities] for name in APPEARANCES]
    odds = np.exp(figures[1:] - figures[1:].mean())[_categories(model)]
    likelihoods = np.vstack([looks, np.full(len(odds), _ALWAYS)]) * odds / _LEVEL
    weights = np.array([figures[0], min(figures[0], _WEIGHT_WITH_DEPTH)])
    vote = AppearanceModel(likelihoods.astype(np.float32), SCORE_WEIGHT * weights)
    return replace(model, appearance=vote)


def calibrate(model: Model, observed: Sequence[ObservedPerson]) -> Model:
    model = with_vote(model, fit_vote(model, observed))
    raw = replace(model, rejection=replace(model.rejection, span_odds=RAW_ODDS))
    outcomes = [(x.confidence, x.right, 1.0) for x in judge(raw, observed) if x.category]
    return replace(model, rejection=replace(raw.rejection, span_odds=fit_odds(np.array(outcomes))))


def fit_vote(model: Model, observed: Sequence[ObservedPerson]) -> Doubles:
    """The most probable figures, with each category given the same weight in all."""
    found = [one for one in observed if one.track is not None and one.category in CATEGORIES]
    truth = np.array([CATEGORIES.index(one.category) for one in found])
    importance = len(truth) / len(CATEGORIES) / np.bincount(truth)[truth]
    silent = with_vote(model, 0 * PRIOR)
    skeleton, pictures = map(np.array, zip(*(_seen(silent, one) for one in found), strict=True))
    activities = model.state_outcomes[:-1]
    right = _categories(model)[activities] == truth[:, None]

    # Real skeletons make the network too sure. A temperature absorbs that, and is then dropped,
    # since only the balance between the two experts decides an answer.
    def cost(trial: Doubles) -> float:
        figures, coolness = trial[:-1], np.exp(trial[-1])
        vote = with_vote(model, figures).appearance
        assert vote is not None
        logs = log_softmax(coolness * (skeleton + vote(pictures)[:, activities]) / SCORE_WEIGHT)
        surprise = (((figures - PRIOR) / _PRIOR_SPREAD) ** 2).sum() / 2
        return float(surprise - importance @ logsumexp(logs, axis=1, b=right))

    return np.asarray(minimize(cost, [*PRIOR, 0], method="Powell").x[:-1])


def _categories(model: Model) -> Indices:
    return np.array([CATEGORIES.index(DEFAULT_CATEGORIES[x]) for x in model.activities])


def _seen(model: Model, one: ObservedPerson) -> tuple[Doubles, Singles]:
    """The skeleton's score for each state at the observed instant, and the pictures then."""
    assert one.track is not None
    features = FeatureStream().update(one.track.between(one.t - 15, one.t + 2))
    step = np.abs(features.t - one.t).argmin()
    newest = np.minimum([step + model.emitter.look_ahead], len(features.t) - 1)
    return score_run(model, features)[step, :-1], recent_mean(appearances(features), newest)[0]
