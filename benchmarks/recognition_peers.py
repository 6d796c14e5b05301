"""Baselines for the recognition benchmark. Each names the activity of every step of some tracks."""

import logging

import numpy as np

from capture.skeleton.features import POSITIONS, TRAVEL, VELOCITIES, Features
from service.recognition.dataset import UNLABELLED, Recording
from service.recognition.inputs import ALL_COLUMNS, InputSpace
from service.recognition.training.augmentation import Variation
from service.recognition.training.examples import sided_activities, unbroken_runs
from service.recognition.training.training_set import TrainingSet, even_states

LSTM_UPDATES = 500
LSTM_LOOK_AHEAD = 10


def _training_set(recordings: list[Recording], columns: np.ndarray) -> TrainingSet:
    activities = tuple(sorted({label.activity for one in recordings for label in one.labels}))
    runs = unbroken_runs(recordings, activities)
    inputs = InputSpace.fit([run.steps.features for run in runs], columns, ())
    sided, rng = sided_activities(runs, activities), np.random.default_rng(0)
    return TrainingSet(runs, activities, sided, inputs, rng, 1.0, Variation())


def hmmlearn(recordings: list[Recording], tests: list[Features], clips: bool) -> list[np.ndarray]:
    from hmmlearn.hmm import GaussianHMM
    from sklearn.decomposition import PCA

    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    training_set = _training_set(recordings, np.r_[POSITIONS, VELOCITIES, TRAVEL])
    names, steps = np.array(training_set.activities), [run.steps for run in training_set.runs]
    rows = [training_set.inputs(one.features).astype(float) for one in steps]
    pca = PCA(30, whiten=True, random_state=0).fit(np.concatenate(rows))
    rows = [pca.transform(one) for one in rows]
    tested = [pca.transform(training_set.inputs(features).astype(float)) for features in tests]
    if clips:
        models = []
        for activity in range(len(names)):
            own = [x for x, one in zip(rows, steps, strict=True) if one.activity.max() == activity]
            model = GaussianHMM(5, "diag", n_iter=20, random_state=0, transmat_prior=1.01)
            models.append(model.fit(np.concatenate(own), [len(one) for one in own]))
        return [names[[np.argmax([m.score(x) for m in models])] * len(x)] for x in tested]

    count, paths = 3 * len(names), [even_states(one, 3) for one in steps]
    x, states = np.concatenate(rows), np.concatenate(paths)
    moves = np.full((count, count), 1e-3)
    for path in paths:
        labelled = (path[:-1] != UNLABELLED) & (path[1:] != UNLABELLED)
        np.add.at(moves, (path[:-1][labelled], path[1:][labelled]), 1)
    model = GaussianHMM(count, "full")
    model.startprob_ = np.full(count, 1 / count)
    model.transmat_ = moves / moves.sum(axis=1, keepdims=True)
    model.means_ = np.array([x[states == state].mean(axis=0) for state in range(count)])
    model.covars_ = [np.cov(x[states == state].T) + 0.1 * np.eye(30) for state in range(count)]
    return [names[model.predict(one) // 3] for one in tested]


def lstm(recordings: list[Recording], tests: list[Features], clips: bool) -> list[np.ndarray]:
    import torch
    from torch.nn.functional import cross_entropy, dropout
    from torch.nn.utils.rnn import pad_sequence

    torch.manual_seed(0)
    torch.set_num_threads(1)
    training_set = _training_set(recordings, ALL_COLUMNS)
    memory = torch.nn.LSTM(training_set.inputs.width, 128)
    head = torch.nn.Linear(128, len(training_set.activities))

    def logits(runs: list[Features], training: bool) -> torch.Tensor:
        inputs = pad_sequence([torch.from_numpy(training_set.inputs(run)) for run in runs])
        inputs = torch.cat([inputs, torch.zeros(LSTM_LOOK_AHEAD, *inputs.shape[1:])])
        hidden = memory(dropout(inputs, 0.1, training))[0][LSTM_LOOK_AHEAD:]
        return head(dropout(hidden, 0.2, training))

    parameters = [*memory.parameters(), *head.parameters()]
    optimiser = torch.optim.AdamW(parameters, weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.01, LSTM_UPDATES, pct_start=0.1)
    for _ in range(LSTM_UPDATES):
        batch = training_set.varied_sample(1000)
        wanted = pad_sequence([torch.from_numpy(one.activity) for one in batch], False, UNLABELLED)
        said = logits([one.features for one in batch], True)
        optimiser.zero_grad()
        cross_entropy(said.flatten(0, 1), wanted.flatten(), ignore_index=UNLABELLED).backward()
        torch.nn.utils.clip_grad_norm_(parameters, 1.0)
        optimiser.step()
        schedule.step()
    with torch.no_grad():
        scores = [logits([run], False)[:, 0].log_softmax(1).numpy() for run in tests]
    return [np.array(training_set.activities)[best_without_hmm(one, clips)] for one in scores]


def best_without_hmm(log_posteriors: np.ndarray, clips: bool) -> np.ndarray:
    """Each step by itself. For a clip, one vote in which later steps weigh more."""
    if not clips:
        return log_posteriors.argmax(axis=1)
    votes = np.arange(1, len(log_posteriors) + 1) @ log_posteriors
    return np.full(len(log_posteriors), votes.argmax())
