from collections import Counter

import numpy as np
import pytest

from service.reports.comparison import changes

QUARTER_MS = 900_000


def quarters_of(shares):
    return {
        quarter: Counter(
            direct_work=round(share * QUARTER_MS), waiting=round((1 - share) * QUARTER_MS)
        )
        for quarter, share in enumerate(shares)
    }


def drifting(random, count, mean):
    """Each quarter keeps half of the one before's departure from the mean."""
    drift = [random.normal(0, 0.1)]
    for _ in range(count - 1):
        drift.append(0.5 * drift[-1] + random.normal(0, 0.1 * 0.75**0.5))
    return quarters_of(np.clip(mean + np.array(drift), 0, 1))


def test_the_interval_is_students_over_batches():
    before, after = quarters_of([0.4, 0.5, 0.6, 0.5]), quarters_of([0.7, 0.8, 0.9, 0.8])
    work, waiting = changes(before, after)
    error = np.std([0.4, 0.5, 0.6, 0.5], ddof=1) / 2
    assert (work.before.value, work.before.high) == pytest.approx(
        (0.5, 0.5 + 3.1824 * error), abs=1e-4
    )
    assert work.difference.low == pytest.approx(0.3 - 2.4469 * error * 2**0.5, abs=1e-4)
    assert (work.clear, waiting.clear, waiting.difference.value) == (
        True,
        True,
        pytest.approx(-0.3),
    )


@pytest.mark.parametrize("count", [32, 160])
def test_correlated_time_is_seldom_mistaken_for_a_change_and_a_real_one_is_found(count):
    random = np.random.default_rng(count)

    def share_called_clear(mean, trials):
        pairs = (
            (drifting(random, count, 0.5), drifting(random, count, mean)) for _ in range(trials)
        )
        return np.mean([changes(*pair)[0].clear for pair in pairs])

    # Taking quarters as independent would call a quarter of these a change.
    assert share_called_clear(0.5, 200) < 0.1
    assert share_called_clear(0.7, 30) > 0.8


def test_a_short_or_empty_period_gets_no_interval_and_no_verdict():
    long = quarters_of([0.9, 0.8] * 8)
    short = changes(quarters_of([0.1, 0.2]), long)[0]
    assert (short.before.low, short.difference.low, short.clear) == (None, None, False)
    assert changes({}, long)[0].difference.value is None
