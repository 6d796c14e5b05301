import numpy as np
import pytest

from service.recognition.labels import Label
from service.recognition.metrics import Decoding, score
from service.recognition.spans import Span


def scored(labels, spans, **options):
    decoding = Decoding(
        "a",
        [Label("a", start, end, activity) for activity, start, end in labels],
        [Span(activity, start, end, 0.9) for activity, start, end in spans],
        np.arange(0, spans[-1][2], 0.1),
    )
    return score([decoding], **options)


def test_a_worked_example():
    scores = scored(
        [("walk", 0, 4), ("saw", 4, 8), ("walk", 8, 10)],
        [("walk", 0, 5), ("saw", 5, 6.5), ("unknown", 6.5, 7), ("saw", 7, 10)],
    )
    assert scores.accuracy == pytest.approx(0.65)
    assert scores.recall == pytest.approx({"saw": 2.5 / 4, "walk": 4 / 6})
    assert scores.f1 == pytest.approx({10: 4 / 7, 25: 4 / 7, 50: 2 / 7})
    assert scores.edit == pytest.approx(0.5)
    assert scores.share_error == pytest.approx({"saw": 0.05, "unknown": 0.05, "walk": -0.1})
    assert (scores.misallocated, scores.unknown) == pytest.approx((0.1, 0.05))
    assert scores.calibration_error == pytest.approx(0.9 - 6.5 / 9.5)


def test_unlabelled_time_and_split_labels_cost_nothing():
    scores = scored(
        [("saw", 2, 3), ("saw", 3, 4), ("saw", 20, 22)], [("walk", 0, 1), ("saw", 1, 30)]
    )
    assert (scores.accuracy, scores.f1[50], scores.edit, scores.seconds) == (1, 1, 1, 4)


def test_background_counts_as_time_but_not_as_segments():
    scores = scored(
        [("other", 0, 4), ("saw", 4, 6), ("other", 6, 10)],
        [("other", 0, 4), ("saw", 4, 9), ("other", 9, 10)],
        background=["other"],
    )
    assert scores.accuracy == pytest.approx(0.7)
    assert scores.f1 == {10: 1, 25: 1, 50: 0}
