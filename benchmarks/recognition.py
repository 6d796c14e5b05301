"""Recognition accuracy

Every method is trained once, with its defaults and seed 0, and scored on people that it has not
seen. Continuous tracks go through the recogniser that serves, one sighting at a time and at most
2 s behind. `unknown` counts as wrong. Figures are per cent: frame accuracy / F1 at 50% overlap for
continuous sets, and accuracy for clips.

| set | protocol |
| --- | --- |
| UW-IOM (Parsa et al. 2019) | 15 subjects, 17 classes; 5 folds, the sorted subjects dealt in turn |
| UTKinect (Xia et al. 2012) | odd subjects train; unlabelled time is a class, left out of F1 |
| UTKinect clips | the same split; each label is cut out as a clip, for training too |
| MSR Action3D (Li et al. 2010) | the customary 557 clips, 20 classes; odd subjects train |
| HDM05 (Müller et al. 2007) | 288 clips, 11 classes; actors bd, dg and tr train |

Settings were chosen on splits inside the odd subjects of UTKinect and MSR Action3D, and inside the
12 subjects that train UW-IOM's first fold. Those 12 are tested in the other four folds, so only the
first fold is untouched by the choice, and it is also given alone. Nothing was chosen on HDM05.

The baselines read Workface's features. hmmlearn has 30 whitened components of joint positions and
velocities: three full-covariance states a class, set from the labels and decoded offline, or for
clips five diagonal states a class by EM. The LSTM (PyTorch, 128 units, 500 updates, not tuned) has
the hybrid's inputs, augmentation and 1 s of look-ahead, and no HMM.

The default model has learned from UW-IOM, so training there starts from nothing
(`--no-pretrained`). With hindsight the delay is 30 s.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial

import numpy as np

import hmm_core
from benchmarks import recognition_peers as peers
from benchmarks.page import table
from benchmarks.recognition_sets import (
    BACKGROUND,
    Protocol,
    load,
    odd_subjects_train,
    options_for,
    protocols,
    remembered,
    trained,
)
from capture.skeleton.feature_stream import FeatureStream
from capture.skeleton.features import MAX_GAP_S, Features
from capture.skeleton.tracks import Track
from service.recognition.arrays import log_softmax
from service.recognition.classification import classify_clip
from service.recognition.dataset import UNKNOWN, Recording
from service.recognition.evaluation.activities import Fold, score_folds
from service.recognition.metrics import Decoding, Scores, score
from service.recognition.model import Model
from service.recognition.recognizer import HINDSIGHT_S, Span, recognize
from service.recognition.training import TrainingOptions
from service.recognition.training.hybrid import SCORE_WEIGHT, STATES

METHODS = ("hybrid", "bag-of-poses", "discrete", "gaussian")
Predictor = Callable[[int, list[Recording], list[Features]], list[np.ndarray]]


def models(protocol: Protocol, method: str = "hybrid") -> list[Fold]:
    options = options_for(protocol.name, method=method)
    return [
        Fold(trained(f"{protocol.name}-{method}-{fold}", kept, options), tested)
        for fold, (kept, tested) in enumerate(protocol.splits)
    ]


@cache
def hybrid(index: int) -> list[Fold]:
    return models(protocols()[index])


@cache
def hybrid_scores(index: int) -> Scores:
    return score_folds(hybrid(index), [BACKGROUND])


def both(scores: Scores) -> str:
    return f"{100 * scores.accuracy:.1f} / {100 * scores.f1[50]:.1f}"


def served(protocol: Protocol, trained_folds: list[Fold]) -> str:
    if not protocol.clips:
        return both(score_folds(trained_folds, [BACKGROUND]))
    right = [
        classify_clip(model, clip.track)[0] == clip.labels[0].activity
        for model, tested in trained_folds
        for clip in tested
    ]
    return f"{100 * np.mean(right):.1f}"


def step_by_step(protocol: Protocol, predict: Predictor) -> str:
    """Scores something that names each step's activity."""
    decodings = []
    for fold, (kept, tested) in enumerate(protocol.splits):
        features = [FeatureStream().update(one.track) for one in tested]
        for one, steps, said in zip(tested, features, predict(fold, kept, features), strict=True):
            edges = [one.track.t[0], *(steps.t[1:] + steps.t[:-1]) / 2, one.track.t[-1]]
            spans = [Span(str(name), edges[i], edges[i + 1], 1.0) for i, name in enumerate(said)]
            decodings.append(Decoding(one.name, one.labels, spans, one.track.t))
    if protocol.clips:
        right = [one.spans[0].activity == one.labels[0].activity for one in decodings]
        return f"{100 * np.mean(right):.1f}"
    return both(score(decodings, [BACKGROUND]))


def peer(name: str, protocol: Protocol) -> str:
    def predict(fold: int, kept: list[Recording], features: list[Features]) -> list[np.ndarray]:
        compute = partial(getattr(peers, name), kept, features, protocol.clips)
        return remembered(f"{protocol.name}-{name}-{fold}", compute)

    return step_by_step(protocol, predict)


def network_alone(index: int) -> str:
    def predict(fold: int, _: list[Recording], features: list[Features]) -> Iterator[np.ndarray]:
        model = hybrid(index)[fold].model
        for steps in features:
            states = log_softmax(model.emitter(model.inputs(steps))[0] / SCORE_WEIGHT)
            pooled = np.logaddexp.reduce(states.reshape(len(states), -1, STATES), axis=2)
            yield np.array(model.activities)[peers.best_without_hmm(pooled, protocol.clips)]

    protocol = protocols()[index]
    return step_by_step(protocol, predict)


def with_uniform_transitions(model: Model) -> Model:
    hmm, count = model.hmm, len(model.activities)
    grammar = hmm.log_grammar.copy()
    grammar[:count, :count] = np.where(np.eye(count), -np.inf, -np.log(count - 1))
    uniform = hmm_core.Network(
        hmm.chains, hmm.log_start, grammar, hmm.durations, hmm.duration_weight
    )
    return replace(model, hmm=uniform)


def methods_table() -> str:
    sets = list(enumerate(protocols()))
    default = [served(one, hybrid(i)) if one.clips else both(hybrid_scores(i)) for i, one in sets]
    hindsight = [both(score_folds(hybrid(i), [BACKGROUND], HINDSIGHT_S)) for i in (0, 1)]
    uniform = [
        served(one, [Fold(with_uniform_transitions(model), tested) for model, tested in hybrid(i)])
        for i, one in sets
        if not one.clips
    ]
    rows = [
        ["**`hybrid`**", *(f"**{cell}**" for cell in default)],
        ["`hybrid`, with hindsight", *hindsight, "", "", ""],
        ["`hybrid`, uniform transitions", *uniform, "", "", ""],
        ["its networks, no HMM", *(network_alone(i) for i, _ in sets)],
        *(
            [f"`{name}`", *(served(one, models(one, name)) for _, one in sets)]
            for name in METHODS[1:]
        ),
        ["LSTM", *(peer("lstm", one) for _, one in sets)],
        ["hmmlearn", *(peer("hmmlearn", one) for _, one in sets)],
    ]
    return table(["method", *(one.name for _, one in sets)], rows)


def detail_table() -> str:
    columns = {
        "UW-IOM": hybrid_scores(0),
        "UW-IOM, first fold": score_folds(hybrid(0)[:1]),
        "UTKinect": hybrid_scores(1),
    }
    figures: dict[str, Callable[[Scores], str]] = {
        "frame accuracy / F1 at 50%": both,
        "F1 at 10% / 25%": lambda s: f"{100 * s.f1[10]:.1f} / {100 * s.f1[25]:.1f}",
        "edit score": lambda s: f"{100 * s.edit:.1f}",
        "time in the wrong total, mean over subjects": (lambda s: f"{100 * s.misallocated:.1f}"),
        "the same, all subjects pooled": (
            lambda s: f"{50 * sum(map(abs, s.share_error.values())):.1f}"
        ),
        "frames `unknown`": lambda s: f"{100 * s.unknown:.1f}",
        "calibration error, 0 to 1": lambda s: f"{s.calibration_error:.3f}",
        "longest delay, s": lambda s: f"{s.longest_delay_s:.2f}",
    }
    rows = [[name, *map(figure, columns.values())] for name, figure in figures.items()]
    return table(["`hybrid`", *columns], rows)


def moved(track: Track) -> Track:
    cos, sin = np.cos(2.0), np.sin(2.0)
    turn = np.array([[cos, 0, sin], [0, 1, 0], [-sin, 0, cos]])
    return replace(track, joints=(track.joints @ turn + [5, 1, -3]).astype(np.float32))


def resampled(track: Track, rate_hz: float) -> Track:
    """On a clock that is out of step with the recorded one. Gaps stay gaps."""
    t = np.arange(track.t[0] + 0.37 / rate_hz, track.t[-1], 1 / rate_hz)
    after = np.searchsorted(track.t, t)
    interval = track.t[after] - track.t[after - 1]
    share = ((t - track.t[after - 1]) / interval).astype(np.float32)[:, None, None]
    joints = track.joints[after - 1] * (1 - share) + track.joints[after] * share
    return Track(t, joints, track.confidence[after])[interval <= MAX_GAP_S]


def robustness_table() -> str:
    def accuracy(index: int, change: Callable[[Track], Track]) -> str:
        decodings = [
            Decoding(one.name, one.labels, recognize(model, change(one.track)), one.track.t)
            for model, tested in hybrid(index)
            for one in tested
        ]
        return f"{100 * (score(decodings).accuracy - hybrid_scores(index).accuracy):+.1f}"

    changes = {"turned by 115° and shifted by 6 m": moved}
    changes |= {f"resampled to {hz} Hz": partial(resampled, rate_hz=hz) for hz in (10, 15, 30)}
    rows = [[name, accuracy(0, change), accuracy(1, change)] for name, change in changes.items()]
    return table(["change in frame accuracy", "UW-IOM", "UTKinect"], rows)


def confusion(model: Model, tested: list[Recording]) -> dict[str, dict[str, float]]:
    decodings = [
        Decoding(one.name, one.labels, recognize(model, one.track), one.track.t) for one in tested
    ]
    return score(decodings).confusion_s


def left_out_table() -> str:
    ((kept, tested),) = odd_subjects_train(load("utkinect"))
    names = sorted({label.activity for one in kept for label in one.labels})

    def only(recordings: list[Recording], wanted: set[str]) -> list[Recording]:
        return [
            replace(one, labels=tuple(label for label in one.labels if label.activity in wanted))
            for one in recordings
        ]

    options, seconds = options_for("UTKinect", effort=0.6), []
    for name in names:
        others = set(names) - {name}
        model = trained(f"without-{name}", only(kept, others), options)
        adapted = trained(f"added-{name}", only(kept[:6:2], {name}), TrainingOptions(base=model))
        before, after = confusion(model, tested), confusion(adapted, tested)
        own_s = sum(before[name].values())
        others_s = sum(sum(before[other].values()) for other in others)
        seconds.append(
            [
                (before[name].get(UNKNOWN, 0), own_s),
                (sum(before[other].get(other, 0) for other in others), others_s),
                (after[name].get(name, 0), own_s),
                (sum(after[other].get(other, 0) for other in others), others_s),
            ]
        )
    rows = [
        [name, *(f"{100 * part / whole:.0f}" for part, whole in cells)]
        for name, cells in zip(
            [*names, "**all**"], [*seconds, np.sum(seconds, axis=0)], strict=True
        )
    ]
    header = ["class left out", "its time `unknown`", "others right"]
    return table([*header, "once added: its recall", "others right"], rows)


def measure() -> str:
    return "\n\n".join(
        [
            "## Methods",
            methods_table(),
            "## The default method in detail",
            detail_table(),
            "## Other viewpoints and frame rates",
            robustness_table(),
            "## Motion that was never taught",
            "UTKinect, continuous, with one class's labels removed from training and no class for "
            "unlabelled time. These ten models are trained at `--effort 0.6`, to save time. The "
            "class is then added with `--from`, from three examples.",
            left_out_table(),
        ]
    )
