"""One chain for each activity, joined under a grammar for continuous decoding."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hmm_core._common.archive import Arrays, group, nest, reading
from hmm_core._common.arrays import (
    Floats,
    ImpossibleSequence,
    Integers,
    check_states,
    failure,
    frames,
    log_probabilities,
    read_only,
)
from hmm_core._kernels.max_product.durations_step import StayModel
from hmm_core._kernels.simd import LANES
from hmm_core.chain import Chain
from hmm_core.decoding import viterbi
from hmm_core.durations import Durations
from hmm_core.online import OnlineSemiMarkov, OnlineViterbi
from hmm_core.streams import OnlineDecoder
from hmm_core.transitions import Transitions, is_sparse


class Segmentation(NamedTuple):
    path: Integers
    """The activity of each frame."""
    log_probability: float
    begins: Integers
    """1 where a new stay begins, else 0."""


class Network:
    """An HMM of K activities that follow one another, each with its own inner states.

    A stay in activity k starts as `chains[k]` does and leaves by its `log_end`, into activity j by
    `log_grammar[k, j]`. Log-likelihoods have a column for each state of each chain, in order. A
    sequence may begin and end in the middle of a stay, in any of the activity's states.

    With `durations`, one for each activity, the model is semi-Markov: a stay is also weighed by the
    probability of its length, raised to `duration_weight`. The first stay is weighed by
    `Durations.remaining`, and the last by the chance of lasting at least as long.
    See Yu, "Hidden semi-Markov models", Artificial Intelligence 174(2), 2010.

    >>> durations = [Durations.lognormal(median=4, sigma=0.2)] * 2
    >>> network = Network.semi_markov(log([0.5, 0.5]), log([[0, 1], [1, 0]]), durations)
    >>> network.viterbi([[0, -2], [-1, 0], [0, -2], [0, -2], [-2, 0], [-2, 0]]).path
    array([0, 0, 0, 0, 1, 1])
    """

    def __init__(
        self,
        chains: Sequence[Chain],
        log_start: ArrayLike,
        log_grammar: ArrayLike,
        durations: Sequence[Durations] | None = None,
        duration_weight: float = 1.0,
    ) -> None:
        count = len(chains)
        if not count or (durations is not None and len(durations) != count):
            raise ValueError("give at least one chain and, if any durations, one for each chain")
        if not 0 < duration_weight < math.inf:
            raise ValueError(f"duration_weight must be positive, not {duration_weight}")
        for activity, chain in enumerate(chains):
            if chain.log_transitions.max(axis=1).min() == -np.inf:
                raise ValueError(f"chain {activity} has a state with no move within the chain")
        self.chains = tuple(chains)
        self.log_start = read_only(log_probabilities("log_start", log_start, count))
        self.log_grammar = read_only(log_probabilities("log_grammar", log_grammar, count, count))
        if self.log_start.max() == -np.inf:
            raise ValueError("log_start forbids every activity")
        self.durations = None if durations is None else tuple(durations)
        self.duration_weight = float(duration_weight)
        sizes = [chain.n_states for chain in chains]
        self.activities: Integers = np.repeat(np.arange(count), sizes)
        """The activity of each state."""
        self.n_states = len(self.activities)
        check_states(self.n_states)
        self._log_opens = np.repeat(self.log_start - np.log(sizes), sizes)
        if self.durations is not None:
            within = Transitions.from_moves(self.n_states, *self._moves_within())
            self._grammar = Transitions(self.log_grammar)
            self._stays = _stay_model(
                chains, self._log_opens, within, self.durations, duration_weight
            )

    @classmethod
    def semi_markov(
        cls, log_start: ArrayLike, log_transitions: ArrayLike, durations: Sequence[Durations]
    ) -> "Network":
        """The usual hidden semi-Markov model, with one state for each activity."""
        return cls([Chain.ordered(1)] * len(durations), log_start, log_transitions, durations)

    def to_arrays(self) -> Arrays:
        """Plain arrays, for `numpy.savez`."""
        arrays = {
            "log_start": self.log_start.copy(),
            "log_grammar": self.log_grammar.copy(),
            "duration_weight": np.array(self.duration_weight),
        }
        for name, parts in [("chain", self.chains), ("durations", self.durations or ())]:
            for activity, part in enumerate(parts):
                arrays |= nest(f"{name}{activity}", part)
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> "Network":
        """Raises ValueError if the arrays are not what `to_arrays` made."""
        with reading("network"):
            activities = range(len(arrays["log_start"]))
            chains = [Chain(**group(arrays, f"chain{each}", Chain)) for each in activities]
            durations = None
            if any(name.startswith("durations") for name in arrays):
                durations = [
                    Durations(**group(arrays, f"durations{each}", Durations)) for each in activities
                ]
            weight = float(arrays["duration_weight"])
            return cls(chains, arrays["log_start"], arrays["log_grammar"], durations, weight)

    def _moves_within(self) -> tuple[Integers, Integers, Floats]:
        offsets = np.searchsorted(self.activities, np.arange(len(self.chains)))
        sources, targets, weights = zip(*(c.transitions.moves for c in self.chains), strict=True)
        shifts = np.repeat(offsets, [len(each) for each in weights])
        return (
            np.concatenate(sources) + shifts,
            np.concatenate(targets) + shifts,
            np.concatenate(weights),
        )

    def _all_moves(self) -> tuple[Integers, Integers, Floats]:
        """Within the activities and from one to the next."""
        leave = np.concatenate([chain.log_end for chain in self.chains])
        enter = np.concatenate([chain.log_start for chain in self.chains])
        exits, entries = np.flatnonzero(leave > -np.inf)[:, None], np.flatnonzero(enter > -np.inf)
        grammar = self.log_grammar[self.activities[exits], self.activities[entries]]
        sources, targets, weights = self._moves_within()
        cells = np.append(exits * self.n_states + entries, sources * self.n_states + targets)
        cells, numbers = np.unique(cells, return_inverse=True)
        merged = np.full(len(cells), -np.inf)
        np.logaddexp.at(
            merged, numbers, np.append(leave[exits] + grammar + enter[entries], weights)
        )
        allowed = merged > -np.inf
        return *np.divmod(cells[allowed], self.n_states), merged[allowed]

    @cached_property
    def chain(self) -> Chain:
        """The whole network as one plain chain over all states, without the durations."""
        sources, targets, weights = self._all_moves()
        moves = np.full((self.n_states, self.n_states), -np.inf)
        moves[sources, targets] = weights
        return Chain(self._log_opens, moves)

    @cached_property
    def _transitions(self) -> Transitions:
        """Those of `chain`, whose matrix a large, sparse network has no room for."""
        moves = self._all_moves()
        if is_sparse(self.n_states, len(moves[0])):
            return Transitions.from_moves(self.n_states, *moves)
        return self.chain.transitions

    def online(self, max_lag: int | None = None) -> OnlineDecoder:
        """A new stream's decoder, which reports activities. `max_lag` is as for `OnlineViterbi`."""
        if self.durations is not None:
            return OnlineSemiMarkov(self._stays, self._grammar, max_lag)
        return OnlineViterbi(self._log_opens, self._transitions, max_lag, labels=self.activities)

    def viterbi(self, log_likelihoods: ArrayLike) -> Segmentation:
        """The most probable activities, given `[T, n_states]` log-likelihoods. Without durations,
        an activity that follows itself is reported as one stay."""
        scores = frames(log_likelihoods, self.n_states)
        if self.durations is None:
            states, score = viterbi(self._log_opens, self._transitions, scores)
            path = self.activities[states]
            return Segmentation(path, score, (np.diff(path, prepend=-1) != 0).astype(np.int64))
        decoder = self.online()
        parts = decoder.update(scores), decoder.flush()
        if decoder.impossible:
            decoder = self.online()
            for frame in scores:
                decoder.update(frame)
                if decoder.impossible:
                    raise ImpossibleSequence(decoder.frames - 1)
        if not math.isfinite(decoder.log_probability):
            raise failure(len(scores) - 1, log_likelihoods=scores)
        path = np.concatenate([part.states for part in parts])
        begins = np.concatenate([part.begins for part in parts])
        return Segmentation(path, decoder.log_probability, begins)


def _stay_model(
    chains: Sequence[Chain],
    log_opens: Floats,
    within: Transitions,
    durations: Sequence[Durations],
    weight: float,
) -> StayModel:
    sizes = [chain.n_states for chain in chains]
    counts = np.array([(len(each.probabilities) // LANES + 1) * LANES for each in durations])
    # A spare vector of minus infinity lies between rows, which are read one cell to the left.
    spans = counts + LANES
    rows = np.repeat(spans, sizes)
    places = [
        np.repeat(np.arange(len(chains)), sizes),
        LANES + np.cumsum(rows) - rows,
        np.repeat(np.cumsum(spans) - spans, sizes),
        np.repeat(counts, sizes),
    ]
    ends = [
        log_opens,
        np.concatenate([chain.log_start for chain in chains]),
        np.concatenate([chain.log_end for chain in chains]),
        np.zeros(sum(sizes)),
    ]
    hazards = [
        [*_hazards(each, span), *_hazards(each.remaining(), span)]
        for each, span in zip(durations, spans, strict=True)
    ]
    table = weight * np.concatenate(hazards, axis=1)
    return StayModel(np.array(places), np.array(ends), table, within.weights, within.index)


def _hazards(durations: Durations, size: int) -> tuple[Floats, Floats]:
    lengths = np.arange(1, size + 1)
    survival = durations.log_survival(lengths)
    return np.diff(survival, prepend=0.0), durations.log_probability(lengths) - survival
