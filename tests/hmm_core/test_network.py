import tracemalloc

import numpy as np
import pytest
from hypothesis import given

import hmm_core
from hmm_core import Chain, Durations, ImpossibleSequence, Network, viterbi
from tests.hmm_core.oracles import (
    every_segmentation,
    feed,
    log_weights,
    randoms,
    small_network,
    stay_score,
)

SWAP = [[-np.inf, 0.0], [0.0, -np.inf]]


def tokens(states, begins):
    return tuple(zip(states.tolist(), begins.tolist(), strict=True))


@given(randoms)
def test_batch_decoding_finds_the_best_of_all_segmentations(random):
    network = small_network(random)
    frames = log_weights(random, random.integers(1, 6), network.n_states, forbidden=0.15, ties=True)
    scores = every_segmentation(network, frames)
    if max(scores.values()) == -np.inf:
        with pytest.raises(ImpossibleSequence):
            network.viterbi(frames)
        return
    result = network.viterbi(frames)
    assert result.log_probability == pytest.approx(max(scores.values()))
    assert scores[tokens(result.path, result.begins)] == pytest.approx(result.log_probability)


@given(randoms)
def test_a_forced_decision_follows_the_best_path_and_is_never_contradicted(random):
    network, lag = small_network(random), int(random.integers(0, 4))
    frames = log_weights(random, 5, network.n_states)
    decoder, final = network.online(lag), ()
    for t, frame in enumerate(frames):
        exact, decisions = decoder.forced == 0, decoder.update(frame)
        final += tokens(decisions.states, decisions.begins)
        rest, scores = decoder.peek(), every_segmentation(network, frames[: t + 1])
        assert len(rest.states) <= lag
        score = scores[final + tokens(rest.states, rest.begins)]
        assert score == pytest.approx(decoder.log_probability)
        assert not exact or score == pytest.approx(max(scores.values()))


@pytest.mark.parametrize("timed", [False, True])
def test_a_network_is_saved_as_plain_arrays(timed, tmp_path):
    random = np.random.default_rng(3)
    made = small_network(random, sizes=[2, 1, 3])
    network = Network(
        made.chains, [0, 0, 0], made.log_grammar, made.durations if timed else None, 2
    )
    np.savez(tmp_path / "network.npz", **network.to_arrays())
    arrays, frames = dict(np.load(tmp_path / "network.npz")), log_weights(random, 50, 6)
    np.testing.assert_equal(Network.from_arrays(arrays).viterbi(frames), network.viterbi(frames))
    for name in arrays:
        for damage in [{}, {name: np.array("x")}, {name: np.full((2, 7), np.nan)}]:
            with pytest.raises(ValueError, match="not a saved network"):
                Network.from_arrays({k: v for k, v in arrays.items() if k != name} | damage)


@given(randoms)
def test_stays_longer_than_the_table_are_scored_exactly(random):
    network = small_network(random, sizes=[2, 1], table_size=random.choice([3, 12]))
    frames = log_weights(random, 24, 3) * 0.2
    frames[random.integers(4) : random.integers(12, 25), random.integers(3)] += 3
    ending = np.full((25, 2), -np.inf)
    for end in range(1, 25):
        for activity in range(2):
            ending[end, activity] = max(
                (0.0 if began == 0 else (ending[began] + network.log_grammar[:, activity]).max())
                + stay_score(network, frames, activity, began, end)
                for began in range(end)
            )
    result = network.viterbi(frames)
    assert result.log_probability == pytest.approx(ending[-1].max())
    cuts = [*np.flatnonzero(result.begins), 24]
    stays = result.path[cuts[:-1]]
    total = sum(stay_score(network, frames, k, *cuts[i : i + 2]) for i, k in enumerate(stays))
    total += network.log_grammar[stays[:-1], stays[1:]].sum()
    assert total == pytest.approx(result.log_probability)


@given(randoms)
def test_decisions_do_not_depend_on_the_blocks_or_on_an_earlier_sequence(random):
    network = small_network(random, table_size=30)
    lag = [None, 0, 7, 100][random.integers(4)]
    frames = log_weights(random, 300, network.n_states, forbidden=0.05)
    whole, used = network.online(lag), network.online(lag)
    expected = feed(whole, [frames])
    feed(used, [frames[::-1][: random.integers(50)]])
    pieces = np.split(frames, np.sort(random.integers(300, size=40)))
    np.testing.assert_array_equal(feed(used, pieces), expected)
    assert len(expected[0]) == 300
    assert used.log_probability == whole.log_probability


def test_geometric_durations_make_a_plain_hmm():
    random = np.random.default_rng(0)
    means, frames = np.array([3.0, 10.0, 40.0]), log_weights(random, 2000, 3)
    others = np.where(np.eye(3), -np.inf, np.log(0.5))
    network = Network.semi_markov(np.zeros(3), others, [Durations.geometric(m) for m in means])
    plain = viterbi(np.zeros(3), Chain.dense(3, 1 - 1 / means).log_transitions, frames)
    result = network.viterbi(frames)
    np.testing.assert_array_equal(result.path, plain.path)
    assert result.log_probability == pytest.approx(plain.log_probability)


@pytest.mark.parametrize("lag", [None, 20])
@pytest.mark.parametrize("length", [100, 30_000])
def test_a_stay_far_longer_than_any_in_training_remains_one_segment(lag, length):
    durations = [Durations.kde([18, 20, 21, 25]), Durations.kde([2, 3, 3])]
    network = Network([Chain.ordered(3), Chain.ordered(1)], [0, 0], SWAP, durations)
    truth = np.repeat([1, 0, 1], [3, length, 3])
    frames = np.where(network.activities == truth[:, None], 0.0, -3.0)
    np.testing.assert_array_equal(feed(network.online(lag), [frames])[0], truth)


def test_durations_overrule_a_blip_that_a_plain_network_reports():
    frames = np.repeat([[0, -5], [-5, 0], [0, -5]], [20, 2, 20], axis=0)
    plain = Network([Chain.left_right(1, 0.975)] * 2, [0, 0], SWAP)
    timed = Network.semi_markov([0, 0], SWAP, [Durations.lognormal(40, 0.2)] * 2)
    assert plain.viterbi(frames).begins.sum() == 3
    assert timed.viterbi(frames).begins.sum() == 1


@pytest.mark.parametrize("durations", [None, [Durations.geometric(5)] * 2])
def test_a_stream_reports_its_provisional_activity_and_survives_an_impossible_frame(durations):
    network = Network([Chain.left_right(2)] * 2, [0, 0], SWAP, durations)
    frames = np.repeat([[0, 0, -9, -9], [-9, -9, 0, 0.0]], [10, 4], axis=0)
    frames[5] = -np.inf
    decoder = network.online(3)
    assert decoder.current is None
    assert decoder.update(frames).states.tolist()[:11] == [0] * 10 + [1]
    assert (decoder.current, decoder.held, decoder.impossible) == (1, 4, 1)
    with pytest.raises(ImpossibleSequence, match="frame 5"):
        network.viterbi(frames)
    with pytest.raises(ValueError, match="nan"):
        decoder.update([0, np.nan, 0, 0])
    assert decoder.frames == 14
    assert len(network.viterbi([]).path) == 0


def test_a_plain_network_keeps_to_its_grammar_and_its_chains():
    random = np.random.default_rng(1)
    cycle = np.where(np.roll(np.eye(30), 1, axis=1), 0.0, -np.inf)
    network = Network([Chain.left_right(3, 0.5)] * 30, np.zeros(30), cycle)
    np.testing.assert_allclose(np.exp(network.chain.log_transitions).sum(axis=1), 1)
    frames = log_weights(random, 500, 90)
    result = network.viterbi(frames)
    cuts = np.flatnonzero(result.begins)
    assert set(np.diff(result.path[cuts]) % 30) == {1}
    assert np.diff(cuts[1:]).min() >= 3
    states, _, begins = feed(network.online(), [frames])
    assert tokens(states, begins) == tokens(result.path, result.begins)


@pytest.mark.parametrize(
    "durations",
    [
        Durations.kde([1]),
        Durations.kde([5, 6, 7, 40, 41, 9000]),
        Durations.lognormal(30, 0.4).blend(Durations.geometric(3), 0.3),
        Durations.fit_lognormal([10, 10, 10]).remaining(),
    ],
)
def test_durations_are_distributions(durations):
    lengths = np.arange(1, int(600 + 20 * durations.tail_mean))
    exact = np.exp(durations.log_probability(lengths))
    assert exact.min() > 0
    assert exact.sum() == pytest.approx(1)
    assert exact @ lengths == pytest.approx(durations.mean)
    assert np.exp(durations.log_survival(4)) == pytest.approx(1 - exact[:3].sum())
    assert durations.sample(100_000, 0).mean() == pytest.approx(durations.mean, rel=0.05)


def test_a_kernel_estimate_keeps_two_peaks():
    durations = Durations.kde([10] * 50 + [80] * 50)
    short, between, long = durations.log_probability([10, 35, 80])
    assert min(short, long) > between


@pytest.mark.parametrize("lengths", [[], [0], [np.nan], [[1, 2]]])
def test_durations_refuse_lengths_that_are_none(lengths):
    with pytest.raises(ValueError, match="lengths must"):
        Durations.kde(lengths)


def test_a_large_network_needs_no_matrix_and_decodes_as_its_chain_does():
    def network(activities, states):
        grammar = np.zeros((activities, activities))
        return Network([Chain.left_right(states)] * activities, grammar[0], grammar)

    network(5, 20).viterbi(np.zeros((3, 100)))  # compiling is slow while memory is traced
    tracemalloc.start()
    assert len(network(100, 50).viterbi(np.zeros((3, 5000))).path) == 3
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5000**2 * 8 / 4
    small, frames = network(5, 20), np.random.default_rng(0).normal(size=(200, 100))
    states, score = hmm_core.viterbi(small.chain.log_start, small.chain.log_transitions, frames)
    np.testing.assert_equal(small.viterbi(frames)[:2], (small.activities[states], score))
    for too_large in (lambda: network(700, 100), lambda: Chain.dense(10**6)):
        with pytest.raises(ValueError, match="65535"):
            too_large()
