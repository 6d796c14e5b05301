"""Decodes one worker's scores over the step graph, a segment at a time."""

from collections.abc import Callable, Iterable

import numpy as np

from hmm_core import OnlineViterbi, log
from hmm_core.factored import FactoredFilter
from service.domain.events import Segment
from service.recognition.arrays import Doubles, log_softmax
from service.recognition.dataset import UNKNOWN
from service.recognition.goals.arcs import StepPosition
from service.recognition.goals.attempts import Attempt, AttemptBuilder, Context, Tick
from service.recognition.goals.emissions import TickPlaces
from service.recognition.goals.graph import StepGraph
from service.recognition.goals.level import GoalLevel
from service.recognition.goals.routines import NO_GOAL
from service.recognition.goals.scene import SceneLog
from service.recognition.goals.score_log import ScoreLog, TickScores
from service.recognition.goals.ticks import PHASES, TICK_S, tick_edges

SCENE_FLOOR = 0.01
"""The scene network is sometimes sure and wrong."""
_SCENE_SHARE, _FACTORED_SCENE_SHARE = 0.25, 0.4
"""Of the scene's fitted weight, which takes a goal's steps for independent witnesses."""
_BRIEFLY_UNKNOWN_S = 5.0
"""For so long, unfamiliar motion is more likely an odd way to do something that was taught."""
_MOST_HINDSIGHT = 250
"""In ticks."""
_WRITTEN_BEAM, _LEARNED_BEAM = 5.0, 8.0
"""A path this far below the best, in log-probability, is dropped. Wider: later events. Learned
routines have no zones, so it takes longer to tell them apart."""
_STEPS_A_TICK = 2
_OBJECT_WEIGHT = 0.6
"""Neighbouring ticks see much the same scene, so each is less than a whole observation."""
_FACTORED_FLOOR = 0.05
"""The factored model cannot tell the order of steps, so it never rules a goal out."""
_MEAN, _BEST = -2, -1
"""Columns that `_relative` adds after those of the learned goals."""


def by_activity(phases: Doubles) -> Doubles:
    """Add up each activity's phases, from `[T, 3 A + 2]` to `[T, A + 2]`."""
    pause = phases.shape[1] - 2
    return np.asarray(np.add.reduceat(phases, [*range(0, pause + 1, PHASES), pause + 1], axis=1))


class GoalDecoder:
    """`fits` gives those of the emissions for a zone. The recogniser writes to `scores`."""

    def __init__(
        self,
        graph: StepGraph,
        level: GoalLevel | None,
        scores: ScoreLog,
        fits: Callable[[str | None], Doubles],
        waiting: Iterable[StepPosition],
    ) -> None:
        self._graph, self._level, self._fits = graph, level, fits
        self._scores, self.scenes = scores, SceneLog()
        beam = _LEARNED_BEAM if level else _WRITTEN_BEAM
        model = graph.log_start(waiting), graph.transitions
        self._viterbi = OnlineViterbi(*model, _MOST_HINDSIGHT, labels=graph.labels, beam=beam)
        self._filter = FactoredFilter(level.hmm) if level else None
        learned = level.metadata.names if level else ()
        names = [*(routine.name for routine in graph.routines), NO_GOAL]
        self._learned_number = [learned.index(x) if x in learned else _BEST for x in names]
        if NO_GOAL not in learned:
            self._learned_number[-1] = _MEAN
        self._attempts = AttemptBuilder(graph)
        self._open: Context | None = None
        self._decoded_until_s, self._activity, self._age = 0.0, "", 0
        self._ticks: list[Tick] = []
        self._path: list[int] = []

    def follow(self, so_far: Segment) -> None:
        """Decode the whole ticks of a segment that is not over."""
        self._decode(so_far, final=False)

    def settle(self, segment: Segment) -> tuple[Doubles, list[Attempt]]:
        """Decode a final segment. Return each goal's probability, and the attempts that changed."""
        context, self._open = self._decode(segment, final=True), None
        context.goals = self._goal_probabilities(self._viterbi.best_scores())
        return context.goals, self._group()

    def live(self, activity: str, zone: str | None, since_s: float) -> tuple[Doubles, str | None]:
        """Return each goal's probability, and the likely next activity, on provisional scores."""
        times, ticks = self._scores.provisional(_STEPS_A_TICK)
        # Ticks before `since_s` go on with earlier work, so they are neither its first nor second.
        ages = np.where(times < since_s, 2, (times - since_s) // TICK_S).astype(np.intp)
        frames = self._frames(ticks, zone, TickPlaces(ages, np.append(ages, 1)[1:] == 0))
        scores = self._viterbi.best_scores(frames)
        goals = self._goal_probabilities(scores, ticks)
        return goals, self._graph.next_activity(scores, goals, activity)

    def position(self) -> StepPosition | None:
        """Where the worker seems to be in a goal."""
        return self._graph.position(self._viterbi.best_scores())

    def close(self) -> list[Attempt]:
        """Decide everything, as the worker has left. An unfinished goal is returned not `over`."""
        self._path += self._viterbi.update(self._graph.log_end).states.tolist()
        self._path += self._viterbi.flush().states.tolist()
        following = self._path.pop()
        ended = [attempt for attempt in self._group() if attempt.over]
        return ended + self._attempts.close(following)

    def _decode(self, segment: Segment, final: bool) -> Context:
        if self._open is None:
            self._open = Context(segment.worker, segment.zone, segment.activity != UNKNOWN)
            self._decoded_until_s = segment.start_s
            # A walk through three zones is three segments, but one piece of work.
            self._age *= segment.activity == self._activity
            self._activity = segment.activity
        edges = tick_edges(segment.start_s, self._decoded_until_s, segment.end_s, final)
        if not (count := len(edges) - 1):
            return self._open
        ticks = self._scores.take(np.array(edges))
        if segment.activity == UNKNOWN:
            ticks.hide(np.flatnonzero(np.subtract(edges[1:], segment.start_s) > _BRIEFLY_UNKNOWN_S))
        numbers = np.arange(count)
        places = TickPlaces(self._age + numbers, (numbers == count - 1) & final)
        frames = self._frames(ticks, segment.zone, places)
        self._path += self._viterbi.update(frames).states.tolist()
        if self._filter and self._level:
            self._filter.update(*factored_frames(self._level, ticks))
        shares = by_activity(ticks.phases)
        seconds = np.eye(shares.shape[1])[shares.argmax(axis=1)] * np.diff(edges)[:, None]
        # A cause is looked for just before, since the work itself soon changes the scene.
        sightings = self.scenes.take([edge - TICK_S for edge in edges[:-1]])
        parts = zip(edges, edges[1:], seconds, sightings, strict=False)
        self._ticks += (Tick(*each, self._open) for each in parts)
        self._decoded_until_s, self._age = edges[-1], self._age + count
        return self._open

    def _frames(self, ticks: TickScores, zone: str | None, places: TickPlaces) -> Doubles:
        by_goal = np.zeros((len(ticks.phases), len(self._learned_number)))
        if self._level:
            odds = self._relative(np.exp(ticks.goals), SCENE_FLOOR)
            by_goal = self._level.metadata.scene_weight * _SCENE_SHARE * odds
        return self._graph.emissions.scores(ticks.phases, self._fits(zone), by_goal, places)

    def _relative(self, learned: Doubles, floor: float) -> Doubles:
        """Log-odds of the graph's goals against the best learned one.

        A written goal counts as the best, and no goal, unless that was learned, as the mean.
        """
        best = learned.max(axis=-1, keepdims=True)
        padded = np.concatenate([learned, learned.mean(axis=-1, keepdims=True), best], axis=-1)
        return np.asarray(np.log(padded[..., self._learned_number] / best + floor))

    def _goal_probabilities(self, scores: Doubles, later: TickScores | None = None) -> Doubles:
        """Join the factored model's belief, with any `later` ticks, to what the order says."""
        by_goal = self._graph.goal_scores(scores)
        if self._filter and self._level:
            belief = log(self._filter.belief.sum(axis=(1, 2)))
            if later is not None:
                belief += factored_frames(self._level, later)[2].sum(axis=0)
            by_goal += self._relative(np.exp(log_softmax(belief)), _FACTORED_FLOOR)
        return np.asarray(np.exp(log_softmax(by_goal)))

    def _group(self) -> list[Attempt]:
        path, self._path = self._path, []
        decided, self._ticks = self._ticks[: len(path)], self._ticks[len(path) :]
        return self._attempts.add(path, decided)


def factored_frames(level: GoalLevel, ticks: TickScores) -> tuple[Doubles, Doubles, Doubles]:
    """Weigh the scores of the manipulations, the object states and the goals."""
    by_goal = _FACTORED_SCENE_SHARE * level.metadata.scene_weight * ticks.goals
    return _STEPS_A_TICK * ticks.manipulations, _OBJECT_WEIGHT * ticks.objects, by_goal
