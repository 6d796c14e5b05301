import re
from dataclasses import replace

import numpy as np
import pytest

from capture.errors import InputError
from capture.skeleton.feature_stream import FeatureStream
from harness.gestures import BASIC, act, shift
from service.default_model import DEFAULT_MODEL
from service.recognition.classification import classify_clip
from service.recognition.evaluation.activities import cautions, evaluate
from service.recognition.evaluation.summary import describe_training
from service.recognition.inputs import ALL_COLUMNS, InputSpace
from service.recognition.model import load_model, save_model
from service.recognition.recognizer import recognize
from service.recognition.training import TrainingOptions, train
from service.recognition.training.augmentation import mirrored
from service.recognition.training.examples import sided_activities, unbroken_runs
from service.recognition.training.pretraining import pretrained_body
from service.recognition.training.self_training import pseudo_labelled, unlabelled_stretches
from service.recognition.training.splits import folds, hold_out

QUICK = TrainingOptions(effort=0.1)


@pytest.mark.parametrize("method", ["hybrid", "bag-of-poses", "discrete", "gaussian"])
def test_every_method_learns_repeats_and_survives_its_file(crew, tmp_path, method):
    options, shares = replace(QUICK, method=method), []
    trained = train(crew[:2], options, lambda share, text: shares.append(share))
    assert shares == sorted(shares) and shares[-1] == 1
    save_model(tmp_path / "a.npz", trained)
    save_model(tmp_path / "b.npz", train(crew[:2], options))
    assert (tmp_path / "a.npz").read_bytes() == (tmp_path / "b.npz").read_bytes()

    loaded, newcomer = load_model(tmp_path / "a.npz"), shift(9, rounds=2)
    scores = evaluate(loaded, [newcomer])
    assert scores.accuracy > 0.8 and scores.longest_delay_s <= 2
    assert scores.decodings[0].spans == recognize(trained, newcomer.track)
    assert classify_clip(loaded, act([("bend", 3)], seed=9).track)[0] == "bend"


def test_a_model_says_what_it_learned_from(model, crew):
    data, check = model.metadata.trained_on, model.metadata.held_out
    assert (data.sequences, data.subjects, model.activities) == (4, 4, tuple(sorted(BASIC)))
    walks = [x.end_s - x.start_s for one in crew for x in one.labels if x.activity == "walk"]
    assert data.examples["walk"] == len(walks)
    assert data.seconds["walk"] == pytest.approx(sum(walks), abs=1)
    assert check.split == "subject" and check.accuracy > 0.7


def test_two_examples_add_an_activity_and_nothing_is_forgotten(model):
    examples = [act([("flap", 4)], seed) for seed in (20, 21)]
    adapted = train(examples, TrainingOptions(base=model))
    assert adapted.activities == (*model.activities, "flap")
    assert min(evaluate(adapted, [shift(9, (*BASIC, "flap"))]).recall.values()) > 0.8
    before, after = (one.hmm.log_grammar[: len(BASIC), : len(BASIC)] for one in (model, adapted))
    assert (before.argsort() == after.argsort()).all()
    summary = describe_training(adapted.metadata, model.metadata)
    assert re.search(r"^walk +0 +0\nflap +2 +8$", summary, re.MULTILINE)
    misspelt = replace(examples[0], labels=(replace(examples[0].labels[0], activity="Walk"),))
    with pytest.raises(InputError, match="'Walk' where the model has 'walk'"):
        train([misspelt], TrainingOptions(base=model))


def test_one_activity_to_a_track_is_enough_to_follow_changes():
    trained = train(
        [act([(name, 12)], seed) for seed in (0, 1) for name in BASIC], replace(QUICK, effort=0.25)
    )
    assert evaluate(trained, [shift(9)]).accuracy > 0.85


def test_a_pretrained_network_reads_the_sites_inputs_as_it_read_its_own():
    default, track = load_model(DEFAULT_MODEL), shift(3).track
    evidence = np.random.default_rng(0).random((len(track), 2), np.float32)
    evidence[40:90] = np.nan
    track = replace(track, evidence=evidence, evidence_names=("lux", "load"))
    features = FeatureStream().update(track)
    fitted = InputSpace.fit([features], ALL_COLUMNS, track.evidence_names)
    # Wide scales clip nothing, and a missing value must read as the same mean in both.
    own = replace(default.inputs, spread=100 * default.inputs.spread)
    mean = fitted.mean.copy()
    mean[-1] = own.mean[len(ALL_COLUMNS) + own.evidence_names.index("load")]
    inputs = replace(fitted, mean=mean, spread=100 * fitted.spread)
    body = pretrained_body(replace(default, inputs=own), inputs)
    assert body(inputs(features))[0] == pytest.approx(default.emitter(own(features))[0], abs=1e-3)


def first_labels(recording, count):
    return replace(recording, labels=recording.labels[:count])


def test_self_training_takes_long_unlabelled_stretches_and_only_so_many():
    def seconds(recordings, **options):
        stretches = unlabelled_stretches(recordings, TrainingOptions(**options))
        return sum(piece.t[-1] - piece.t[0] for piece in stretches)

    day = act([("walk", 10), ("idle", 10), ("bend", 10), ("idle", 70)])
    assert seconds([day]) == seconds([replace(day, labels=day.labels[::3])], method="gaussian") == 0
    assert seconds([replace(day, labels=(day.labels[0], *day.labels[2:]))]) == 0
    assert seconds([first_labels(day, 3)]) == pytest.approx(70, abs=0.2)
    many = seconds([first_labels(day, 3)], unlabelled=[day] * 50)
    assert 6 * 30 < many <= 8 * 30 + 100


def test_self_training_leaves_out_motion_that_was_never_taught(model):
    day = act([("walk", 4), ("flap", 8), ("bend", 4)], seed=9)
    (guessed,) = pseudo_labelled(model, [day.track])
    assert [label.activity for label in guessed.labels] == ["walk", "bend"]
    assert guessed.labels[1].start_s - guessed.labels[0].end_s > 6


def test_unlabelled_tracks_are_learned_from_and_count_as_training_data(crew):
    stranger, shares = shift(9), []
    options = TrainingOptions(
        effort=0.2, pretrained=load_model(DEFAULT_MODEL), unlabelled=[first_labels(stranger, 0)]
    )
    trained = train(crew[:1], options, lambda share, text: shares.append(share))
    assert shares == sorted(shares)
    assert trained.metadata.trained_on.examples == {
        name: sum(label.activity == name for label in crew[0].labels) for name in BASIC
    }
    assert evaluate(trained, [shift(8)]).accuracy > 0.85
    assert "training data" in cautions(trained, None, [stranger])[0]
    assert re.search(r"also labelled \d\d s itself", describe_training(trained.metadata))
    flat = replace(stranger.track, joints=stranger.track.joints * np.float32([1, 1, 0]))
    with pytest.raises(InputError, match=r"unlabelled track person9 \(2d\)"):
        train(crew[:1], replace(options, unlabelled=[replace(stranger, track=flat)]))
    with pytest.raises(InputError, match="--unlabelled needs the hybrid method"):
        replace(options, method="gaussian")


def test_activities_that_tell_left_from_right_are_not_mirrored():
    names = ("first_arm", "hammer", "second_arm", "walk")
    runs = unbroken_runs([shift(0, names)], names)
    assert sided_activities(runs, names).tolist() == [True, False, True, False]


def test_a_left_handed_worker_is_understood(model):
    assert classify_clip(model, mirrored(act([("hammer", 3)], seed=9).track))[0] == "hammer"


def test_evidence_alone_is_enough_to_learn_from():
    def sensed(recording):
        track = recording.track
        evidence = 1000 * track.joints[:, [0, 6], 1]
        blank = replace(track, joints=track.joints * np.nan, confidence=0 * track.confidence)
        return replace(
            recording, track=replace(blank, evidence=evidence, evidence_names=("a", "b"))
        )

    gestures = ("idle", "hammer", "bend")
    trained = train([sensed(shift(seed, gestures)) for seed in range(3)], QUICK)
    assert trained.metadata.features.skeleton == "none"
    assert evaluate(trained, [sensed(shift(1, gestures, 4))]).accuracy > 0.85
    assert {span.activity for span in recognize(trained, shift(9).track)} == {"unknown"}


def test_labels_that_cannot_teach_are_refused(crew):
    with pytest.raises(InputError, match="at least two activities"):
        train([act([("walk", 3)])])
    recording = act([("walk", 3), ("idle", 3)])
    recording.track.joints[43:] = np.nan
    with pytest.raises(InputError, match="not in sight during any label of 'idle'"):
        train([recording])
    flat = replace(crew[1].track, joints=crew[1].track.joints * np.float32([1, 1, 0]))
    with pytest.raises(InputError, match="person1 is a 2D track and person0 is a 3D one"):
        train([crew[0], replace(crew[1], track=flat)])


def test_subjects_are_dealt_in_turn_and_never_on_both_sides(crew):
    kind, splits = folds(crew, 2)
    sides = [[[one.name[-1] for one in side] for side in split] for split in splits]
    assert (kind, sides) == ("subject", [[["1", "3"], ["0", "2"]], [["0", "2"], ["1", "3"]]])


def test_the_only_person_to_show_an_activity_is_not_held_out(crew):
    _, kept, _ = hold_out([crew[0], shift(1, (*BASIC, "flap")), crew[2]])
    assert "flap" in {label.activity for one in kept for label in one.labels}
