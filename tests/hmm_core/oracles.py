"""Random small models, and answers found by listing every path."""

import itertools

import numpy as np
from hypothesis import strategies as st

from hmm_core import Chain, Discrete, Durations, Gaussian, GaussianMixture, Network

randoms = st.integers(0, 2**32).map(np.random.default_rng)


def log_weights(random, *shape, forbidden=0.0, ties=False):
    """Whole numbers add exactly, so paths really tie."""
    values = -random.integers(0, 3, shape) * 1.0 if ties else random.normal(-1, 2, shape)
    return np.where(random.random(shape) < forbidden, -np.inf, values)


def small_model(random, max_states=4, max_length=6):
    n, length = random.integers(1, max_states + 1), random.integers(1, max_length + 1)
    kind = {"forbidden": random.choice([0.0, 0.15, 0.4]), "ties": random.random() < 0.4}
    start, moves = log_weights(random, n, **kind), log_weights(random, n, n, **kind)
    start[random.integers(n)] = 0.0
    moves[np.arange(n), random.integers(n, size=n)] = -1.0
    frames = log_weights(random, length, n, **kind)
    frames[random.random(length) < 0.15] = 0.0
    return start, moves, frames


def score_paths(start, moves, frames, paths):
    steps = moves[paths[:, :-1], paths[:, 1:]].sum(axis=1)
    return start[paths[:, 0]] + steps + frames[np.arange(len(frames)), paths].sum(axis=1)


def every_path(start, moves, frames, end=None):
    """Ordered so that the first best path is the one that the rule for ties names."""
    paths = np.array(list(itertools.product(range(len(start)), repeat=len(frames))))[:, ::-1]
    scores = score_paths(start, moves, frames, paths)
    return paths, scores if end is None else scores + end[paths[:, -1]]


def small_network(random, sizes=None, table_size=4):
    sizes = sizes or random.integers(1, 3, random.integers(1, 4)).tolist()
    kind = {"forbidden": random.choice([0.0, 0.3])}
    chains, durations = [], []
    for size in sizes:
        moves = log_weights(random, size, size, **kind)
        moves[np.arange(size), random.integers(size, size=size)] = -0.5
        ends = log_weights(random, 2, size, **kind)
        chains.append(Chain(ends[0], moves, ends[1]))
        table = random.dirichlet(np.ones(random.integers(1, table_size + 2)))[:-1]
        durations.append(Durations(table * (random.random(len(table)) > 0.2), random.uniform(2, 9)))
    grammar = log_weights(random, len(sizes), len(sizes), **kind) + 1
    return Network(chains, log_weights(random, len(sizes)), grammar, durations)


def stay_score(network, frames, activity, began, end):
    """The best way through one stay, from the definition of the model."""
    chain, durations = network.chains[activity], network.durations[activity]
    scores = frames[began:end, network.activities == activity]
    best = chain.log_start + scores[0]
    if began == 0:
        best = network.log_start[activity] - np.log(chain.n_states) + scores[0]
        durations = durations.remaining()
    for frame in scores[1:]:
        best = (best[:, None] + chain.log_transitions).max(axis=0) + frame
    if end == len(frames):
        return best.max() + durations.log_survival(end - began)
    return (best + chain.log_end).max() + durations.log_probability(end - began)


def every_segmentation(network, frames):
    """Maps each tuple of (activity, begins) for every frame to its score."""
    found, stays = {}, {}

    def extend(tokens, score):
        began = len(tokens)
        if began == len(frames):
            found[tokens] = score
            return
        for activity in range(len(network.chains)):
            link = network.log_grammar[tokens[-1][0], activity] if tokens else 0.0
            for end in range(began + 1, len(frames) + 1):
                if (key := (activity, began, end)) not in stays:
                    stays[key] = stay_score(network, frames, *key)
                stay = ((activity, 1),) + ((activity, 0),) * (end - began - 1)
                extend(tokens + stay, score + link + stays[key])

    extend((), 0.0)
    return found


def feed(decoder, pieces):
    """The states, confidences and beginnings of a whole sequence."""
    parts = [*map(decoder.update, pieces), decoder.flush()]
    lengths = [len(part.states) for part in parts]
    assert np.diff([part.first_frame for part in parts]).tolist() == lengths[:-1]
    return [np.concatenate(column) for column in list(zip(*parts, strict=True))[1:]]


def random_emissions(random, kind, n, size, apart=1.0):
    if kind == "discrete":
        return Discrete(random.dirichlet(np.full(5, 1 / apart), (size, n)))
    shape = (n, 2) if "mixture" in kind else (n,)
    means, spread = random.normal(0, apart, (*shape, size)), random.uniform(0.5, 1, (*shape, size))
    if "full" in kind:
        roots = random.normal(0, 0.5, (*shape, size, size))
        spread = roots @ roots.mT + 0.3 * np.eye(size)
    if "mixture" in kind:
        return GaussianMixture(random.dirichlet([5, 5], n), means, spread)
    return Gaussian(means, spread)
