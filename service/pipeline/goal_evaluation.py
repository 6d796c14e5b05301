"""Scores a model's goals against labels, by replaying tracks through the pipeline."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from capture.runtime.messages import CrewUpdate, WorkerUpdate
from capture.skeleton.feature_stream import FeatureStream
from capture.skeleton.tracks import Track
from hmm_core.factored import FactoredFilter
from service.domain.events import Current, Goal, Segment, Stored
from service.domain.site import Site
from service.pipeline.segmenter import Segmenter
from service.recognition.arrays import Doubles
from service.recognition.dataset import Recording
from service.recognition.goals.decoder import factored_frames
from service.recognition.goals.executions import Execution, find_executions, find_fillers
from service.recognition.goals.level import GoalLevel
from service.recognition.goals.score_log import ScoreLog
from service.recognition.goals.ticks import TICK_S
from service.recognition.model import Model
from service.recognition.recognizer import Recognizer

MEANINGS = {
    "goal_at_end": "Executions whose goal is the likeliest at their end",
    "goal_at_half": "Executions whose goal is the likeliest half way through",
    "goal_events": "Executions mostly covered by an event of the right goal",
    "goal_time": "Time in segments that were published with the right goal",
    "object_state": "Time with the right object state",
}


class Replay(NamedTuple):
    events: list[Stored]
    current: dict[float, Current | None]


def replay(model: Model, track: Track, asked_at: Iterable[float] = ()) -> Replay:
    """The events of one track, and what was live at each of the times `asked_at`."""
    segmenter = Segmenter("", model, Site.model_construct().categorize, epoch=None)
    stream, result, done = FeatureStream(), Replay([], {}), 0
    for t in [*sorted(asked_at), np.inf]:
        stop = int(np.searchsorted(track.t, t, "right"))
        if len(piece := track[done:stop]):
            worker = WorkerUpdate(1, piece, (None,) * len(piece), stream.update(piece))
            result.events.extend(segmenter.update(CrewUpdate(float(piece.t[-1]), (worker,))))
        result.current[t], done = next(iter(segmenter.current()), None), stop
    result.events.extend(segmenter.finish())
    return result


def object_states(model: Model, level: GoalLevel, track: Track) -> tuple[Doubles, list[str]]:
    """Return the time of each tick, and the object state that is likeliest given those so far."""
    log, features = ScoreLog(model.state_outcomes, level), FeatureStream().update(track)
    recognizer = Recognizer(model, log=log)
    recognizer.update(features)
    recognizer.finish()
    edges = np.arange(track.t[0], track.t[-1] + TICK_S, TICK_S)
    shares = FactoredFilter(level.hmm).update(*factored_frames(level, log.take(edges)))[1]
    return edges[:-1] + TICK_S / 2, [level.metadata.object_states[i] for i in shares.argmax(axis=1)]


def score_goals(folds: Iterable[tuple[Model, Sequence[Recording]]]) -> dict[str, float]:
    """Shares from 0 to 1, named as in `MEANINGS`. Empty where there are no goals to score."""
    results: defaultdict[str, list[tuple[float, float]]] = defaultdict(list)
    for model, recordings in folds:
        if model.goals is None:
            continue
        executions = defaultdict(list)
        for execution in find_executions(recordings, find_fillers(recordings)):
            executions[execution.recording.name].append(execution)
        for recording in recordings:
            if recording.name in executions:
                for name, right, total in _outcomes(model, recording, executions[recording.name]):
                    results[name].append((right, total))
    totals = {name: np.sum(results[name], axis=0) for name in MEANINGS if results[name]}
    return {name: float(right / total) for name, (right, total) in totals.items() if total}


def _outcomes(
    model: Model, recording: Recording, executions: Sequence[Execution]
) -> Iterator[tuple[str, float, float]]:
    moments = [(_part_way(each, 1.0), _part_way(each, 0.5)) for each in executions]
    events, current = replay(model, recording.track, (t for pair in moments for t in pair))
    told: defaultdict[tuple[type, str | None], list[tuple[float, float]]] = defaultdict(list)
    for event in events:
        if isinstance(event, Goal | Segment):
            told[type(event), event.goal].append((event.start_s, event.end_s))
    periods = defaultdict(lambda: np.empty((0, 2)), {key: np.array(told[key]) for key in told})
    for execution, pair in zip(executions, moments, strict=True):
        for name, t in zip(("goal_at_end", "goal_at_half"), pair, strict=True):
            shares = live.goals if (live := current[t]) else {}
            yield name, max(shares, key=shares.__getitem__, default=None) == execution.goal, 1
        seconds = sum(end - start for start, end in execution.pieces)
        covered = _overlaps(periods[Goal, execution.goal], execution).max(initial=0.0)
        yield "goal_events", covered > seconds / 2, 1
        yield "goal_time", _overlaps(periods[Segment, execution.goal], execution).sum(), seconds
    level = model.goals
    if level and any(x.object_state in level.metadata.object_states for x in recording.labels):
        times, states = object_states(model, level, recording.track)
        for label in recording.labels:
            if label.object_state:
                during = states[slice(*np.searchsorted(times, [label.start_s, label.end_s]))]
                yield "object_state", during.count(label.object_state), len(during)


def _part_way(execution: Execution, share: float) -> float:
    left = share * sum(end - start for start, end in execution.pieces)
    for start, end in execution.pieces:
        if left <= end - start:
            return start + left
        left -= end - start
    return execution.pieces[-1][1]


def _overlaps(periods: Doubles, execution: Execution) -> Doubles:
    starts, ends = periods.T
    shared = [np.minimum(ends, b) - np.maximum(starts, a) for a, b in execution.pieces]
    return np.asarray(np.clip(shared, 0, None).sum(axis=0))
