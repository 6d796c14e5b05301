"""Trains the network that the alignment reads. It sees the steps shuffled, so that it goes by what
a step looks like and not by what usually comes before it. It is shown no deviation as such."""

import itertools
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from service.recognition.arrays import Indices, Singles
from service.recognition.dataset import UNKNOWN, UNLABELLED
from service.recognition.goals.alignment_graph import PHASES, network_outputs
from service.recognition.goals.executions import Execution
from service.recognition.goals.routine_learning import step_paths
from service.recognition.goals.routines import Routine
from service.recognition.labels import Label
from service.recognition.model import Model
from service.recognition.network import TemporalNetwork
from service.recognition.training.backpropagation import Example, Schedule, fit_network, new_network
from service.recognition.training.examples import LabelledRun
from service.recognition.training.options import Progress
from service.recognition.training.stretches import Excerpt, ExcerptSampler
from service.recognition.training.training_set import even_states

_CHANNELS = 64
# Dilation and lead. The network sees 1 s back and as far ahead.
_BLOCKS = ((1, 1), (2, 2), (4, 4), (2, 2), (1, 1))
_STRETCH_S, _PIECES_JOINED = 20.0, 4
_CUT_SHARE = 0.7
"""Of the boundaries between labels."""
_SLOWED_SHARE, _SLOWEST = 0.05, 4.0
_PHASE_SHARE, _SMOOTHING = 0.6, 0.05


def learn_step_network(
    model: Model,
    runs: Sequence[LabelledRun],
    executions: Sequence[Execution],
    routines: Sequence[Routine],
    progress: Progress,
) -> TemporalNetwork:
    rng = np.random.default_rng(model.metadata.trained_on.seed)
    stretches, targets = ExcerptSampler(runs, rng), _Targets(model, runs, executions, routines)

    def pieces(stretch: Excerpt) -> list[Example]:
        inputs, wanted = model.inputs.varied(stretch.steps.features, rng), targets(stretch)
        edges = np.flatnonzero(np.diff(stretch.steps.label)) + 1
        parts = np.split(np.arange(len(inputs)), edges[rng.random(len(edges)) < _CUT_SHARE])
        return [(inputs[rows], wanted[rows]) for rows in map(sometimes_slowed, parts)]

    def sometimes_slowed(rows: Indices) -> Indices:
        if rng.random() > _SLOWED_SHARE:
            return rows
        return rows[np.arange(0, len(rows) - 0.01, 1 / rng.uniform(1, _SLOWEST)).astype(np.intp)]

    def next_batch() -> list[Example]:
        pool = [piece for stretch in stretches.batch(_STRETCH_S) for piece in pieces(stretch)]
        joins = np.array_split(rng.permutation(len(pool)), max(1, len(pool) // _PIECES_JOINED))
        return [
            (np.vstack([pool[i][0] for i in run]), np.vstack([pool[i][1] for i in run]))
            for run in joins
        ]

    network = new_network(model.inputs.width, targets.outputs, _CHANNELS, _BLOCKS, rng)
    updates = max(20, round(min(5 * stretches.labelled_steps**0.5, 800)))
    schedule = Schedule(updates, input_dropout=0.2)
    return fit_network(
        network, next_batch, schedule, rng, lambda share: progress(share, "Learning steps")
    )


class _Targets:
    """One softmax covers the phases and the steps, and each kind has a share of every target."""

    def __init__(
        self,
        model: Model,
        runs: Sequence[LabelledRun],
        executions: Sequence[Execution],
        routines: Sequence[Routine],
    ) -> None:
        self.outputs = network_outputs(routines, model.activities)
        self._pause = PHASES * len(model.activities)
        sizes = (len(routine.steps) for routine in routines)
        firsts = itertools.accumulate(sizes, initial=self._pause + 1)
        first_output = dict(zip((routine.name for routine in routines), firsts, strict=False))
        starts: defaultdict[tuple[str, str | None], list[tuple[float, int]]] = defaultdict(list)
        edges: defaultdict[str, list[float]] = defaultdict(list)
        for execution, path in zip(executions, step_paths(executions), strict=True):
            edges[execution.recording.name] += itertools.chain(*execution.pieces)
            starts[execution.recording.name, execution.goal] += [
                (label.start_s, first_output[execution.goal] + step)
                for label, step in zip(execution.steps, path, strict=True)
            ]
        for each in starts.values():
            each.sort()

        def output(name: str, label: Label) -> int:
            if label.fills_gap or label.activity == UNKNOWN or not label.goal:
                return UNLABELLED
            own = starts[name, label.goal]
            return own[bisect_right(own, (label.start_s, self.outputs)) - 1][1]

        self._steps = [
            np.array([*(output(one.name, label) for label in one.labels), UNLABELLED])
            for one in (run.recording for run in runs)
        ]
        arrays = {name: np.sort(times) for name, times in edges.items()}
        self._edges = [arrays.get(run.recording.name, np.empty(0)) for run in runs]

    def __call__(self, stretch: Excerpt) -> Singles:
        phase, step = (
            even_states(stretch.steps, PHASES),
            self._steps[stretch.run][stretch.steps.label],
        )
        in_a_goal = np.searchsorted(self._edges[stretch.run], stretch.recorded_t) % 2 == 1
        phase[in_a_goal & (step == UNLABELLED)] = self._pause
        wanted = np.zeros((len(phase), self.outputs + 1), np.float32)
        rows = np.arange(len(phase))
        wanted[rows, phase], wanted[rows, step] = _PHASE_SHARE, 1 - _PHASE_SHARE
        known = wanted[:, :-1]
        known += _SMOOTHING * (known.mean(axis=1, keepdims=True) - known)
        return known
