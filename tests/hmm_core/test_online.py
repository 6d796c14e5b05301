import tracemalloc

import numpy as np
import pytest
from hypothesis import given

from hmm_core import Chain, DecoderPool, OnlineViterbi, log, viterbi
from tests.hmm_core.oracles import (
    every_path,
    feed,
    log_weights,
    randoms,
    score_paths,
    small_model,
    small_network,
)


@given(randoms)
def test_with_unlimited_lag_online_equals_batch_and_enumeration(random):
    start, moves, frames = small_model(random)
    paths, scores = every_path(start, moves, frames)
    decoder = OnlineViterbi(start, moves)
    states, confidence, _ = feed(decoder, frames)
    assert decoder.forced == 0
    if scores.max() == -np.inf:
        assert decoder.impossible > 0
        assert len(states) == len(frames)
        return
    assert states.tolist() == paths[scores.argmax()].tolist()
    assert states.tolist() == viterbi(start, moves, frames).path.tolist()
    assert decoder.log_probability == pytest.approx(scores.max())
    for t, state in enumerate(states):
        paths, scores = every_path(start, moves, frames[: t + 1])
        best = np.exp([scores[paths[:, t] == each].max() for each in range(len(start))])
        assert confidence[t] == pytest.approx(best[state] / best.sum())


def whole_paths(start, moves, frames, labels, lag):
    """The decoder's rules, with each survivor's whole path kept."""
    scores, paths = start + frames[0], [[label] for label in labels]
    decided, forced = [], 0
    for t, frame in enumerate(frames):
        if t:
            offers = scores[:, None] + moves
            paths = [[*paths[i], label] for i, label in zip(offers.argmax(0), labels, strict=True)]
            scores = offers.max(axis=0) + frame
        best = paths[scores.argmax()]
        while len(decided) <= t:
            rivals = np.array([path[len(decided)] != best[len(decided)] for path in paths])
            if (scores[rivals] > -np.inf).any():
                if t - len(decided) < lag:
                    break
                scores[rivals], forced = -np.inf, forced + 1
            decided.append(best[len(decided)])
        yield decided, best, forced


@given(randoms)
def test_frames_are_final_as_soon_as_paths_merge_and_at_the_latest_after_the_lag(random):
    start, moves, _ = small_model(random, max_states=11)
    n, lag = len(start), int(random.integers(6))
    labels = random.integers(3, size=n) if random.random() < 0.5 else np.arange(n)
    frames = log_weights(random, 80, n, ties=True)
    moves = np.round(moves) + 3 * np.eye(n)
    decoder, final = OnlineViterbi(np.round(start), moves, lag, labels=labels), []
    expected = whole_paths(np.round(start), moves, frames, labels, lag)
    for frame, (decided, best, forced) in zip(frames, expected, strict=True):
        final += decoder.update(frame).states.tolist()
        assert (final, decoder.forced, decoder.current) == (decided, forced, best[-1])
        assert decoder.held == len(best) - np.flatnonzero(np.diff(best, prepend=-1))[-1]
    assert final + decoder.peek().states.tolist() == best
    assert decoder.contested <= decoder.forced


@pytest.mark.parametrize("lag", [None, 0, 3, 200])
@pytest.mark.parametrize("n", [5, 70])
def test_blocks_change_nothing_and_forced_paths_stay_allowed(lag, n):
    random = np.random.default_rng(n)
    moves = log(0.9 * np.eye(n) + 0.1 * np.roll(np.eye(n), 1, axis=1))
    frames = log_weights(random, 6000, n) * 0.1
    expected = feed(OnlineViterbi(np.zeros(n), moves, lag), [frames])
    pieces = np.split(frames, np.sort(random.integers(6000, size=300)))
    decoder = OnlineViterbi(np.zeros(n), moves, lag)
    np.testing.assert_array_equal(feed(decoder, pieces), expected)
    score = score_paths(np.zeros(n), moves, frames, expected[0][None])[0]
    assert score == pytest.approx(decoder.log_probability)
    if lag is None:
        np.testing.assert_array_equal(expected[0], viterbi(np.zeros(n), moves, frames).path)


def test_paths_that_never_merge_wait_for_the_end():
    decoder = OnlineViterbi([0, 0], log(np.eye(2)))
    assert not len(decoder.update(np.tile([0, -1], (5000, 1))).states)
    assert decoder.peek([[-9000, 0]]).states.tolist() == [1] * 5001
    assert decoder.flush().states.tolist() == [0] * 5000
    assert (decoder.current, len(decoder.flush().states)) == (None, 0)
    assert decoder.update([-np.inf, 0]).first_frame == 5000


def test_a_forced_decision_is_contested_only_by_a_close_rival():
    for gap, contested in [(1, 1), (20, 0)]:
        decoder = OnlineViterbi([0, 0], log(np.eye(2)), 0)
        decoder.update([0, -gap])
        assert (decoder.forced, decoder.contested) == (1, contested)


def test_bad_frames_do_not_end_a_stream():
    chain = Chain.dense(2, 0.9)
    decoder = OnlineViterbi(chain.log_start, chain.log_transitions, 5)
    decoder.update([0, -1])
    for bad in [[np.nan, 0], [[0, 0]] * 9000 + [[0, np.inf]], [0, 0, 0], 0]:
        with pytest.raises(ValueError, match="log_likelihoods"):
            decoder.update(bad)
    assert len(decoder.update([]).states) == 0
    decoder.update([-np.inf, -np.inf])
    assert (decoder.frames, decoder.impossible, decoder.current) == (2, 1, 0)


def test_a_model_that_could_strand_a_stream_is_refused():
    with pytest.raises(ValueError, match="state 1 has no allowed move"):
        OnlineViterbi([0, 0], log([[0.5, 0.5], [0, 0]]))
    with pytest.raises(ValueError, match="forbids every state"):
        OnlineViterbi([-np.inf], [[0]])
    with pytest.raises(ValueError, match="max_lag"):
        OnlineViterbi([0], [[0]], -1)


def test_a_long_stream_keeps_its_memory_and_its_precision():
    chain = Chain.dense(3, 0.9)
    decoder = OnlineViterbi(chain.log_start, chain.log_transitions, 30)
    frames = log_weights(np.random.default_rng(0), 10_000, 3) * 1e-3 - 1e6
    frames[0] = [0, -np.inf, -np.inf]
    second = [decoder.update(frames) for _ in range(2)][-1]
    tracemalloc.start()
    for _ in range(100):
        decoder.update(frames)
    retained, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert retained < 10_000
    np.testing.assert_array_equal(decoder.update(frames)[1:], second[1:])


@pytest.mark.parametrize("timed", [False, True])
@pytest.mark.parametrize("lag", [None, 4])
def test_each_stream_of_a_pool_decides_as_it_would_alone(timed, lag):
    random = np.random.default_rng(2)
    network = small_network(random, sizes=[2, 3, 1], table_size=80)
    chain = network.chain
    model = network.online(lag) if timed else OnlineViterbi(chain.log_start, chain.transitions, lag)
    pool, frames = DecoderPool(model, 3), log_weights(random, 903, 6)
    owners = np.append([0, 1, 2], random.integers(3, size=900))
    parts = [pool.update(frames[:3]), pool.update(frames[3:], owners[3:])]
    streams, states, confidence, _ = np.concatenate(parts, axis=1)
    for stream in range(3):
        alone = model.copy()
        expected = alone.update(frames[owners == stream])
        np.testing.assert_array_equal(states[streams == stream], expected.states)
        np.testing.assert_array_equal(confidence[streams == stream], expected.confidence)
        assert (pool.current[stream], pool.forced[stream]) == (alone.current, alone.forced)
        np.testing.assert_equal(pool.flush(stream), alone.flush())
    assert pool.current.tolist() == [-1] * 3
    with pytest.raises(ValueError, match="streams must be integers from 0 to 2"):
        pool.update(frames[:1], [3])


def test_best_scores_are_those_of_batch_paths_and_change_nothing():
    random = np.random.default_rng(0)
    start, moves, frames = (random.normal(0, 2, shape) for shape in [5, (5, 5), (9, 5)])
    ending = [viterbi(start, moves, frames, log_end=log(end)).log_probability for end in np.eye(5)]
    for seen in (0, 4, 9):
        decoder = OnlineViterbi(start, moves)
        decoder.update(frames[:seen])
        np.testing.assert_allclose(decoder.best_scores(frames[seen:]), ending - np.max(ending))
        assert decoder.frames == seen


def test_a_beam_drops_hopeless_paths_so_that_the_rest_agree():
    model, frames = (np.zeros(2), log(np.eye(2))), [[0, -3]] * 4
    assert not len(OnlineViterbi(*model).update(frames).states)
    assert OnlineViterbi(*model, beam=10).update(frames).states.tolist() == [0] * 4
