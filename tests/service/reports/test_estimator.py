"""The benchmark measures coverage closely. These are the same audits, fewer of them."""

import numpy as np
import pytest

from harness.simulated_audits import SITES, Population, SimulatedSite
from service.reports.audit.estimator import Tally, estimate_shares


@pytest.mark.parametrize("name", SITES)
def test_intervals_hold_the_truth_and_the_estimate_is_unbiased(name):
    population = Population(SITES[name])
    estimate = population.estimate(population.draw(400, 100))
    assert population.covers(estimate).mean(axis=0).min() >= 0.93
    assert estimate.share.mean(axis=0) == pytest.approx(population.truth, abs=0.012)
    assert estimate.share.sum(axis=-1) == pytest.approx(1)


def test_a_useless_model_costs_little_and_a_good_one_gives_five_points_in_160_answers():
    useless, good = (Population(SimulatedSite((0.5, 0.5), right=right)) for right in (None, 0.9))
    plain = 1.96 * np.sqrt(0.25 / 160)
    assert plain < useless.estimate(useless.draw(300, 160)).half_width.mean() < 1.1 * plain
    assert good.estimate(good.draw(1000, 160)).half_width.mean() <= 0.05


def test_stopping_at_the_first_narrow_interval_keeps_the_coverage_and_was_foreseen():
    population = Population(SimulatedSite((0.5, 0.5)))
    covered, instants = population.audit_until_enough(400)
    assert covered.mean() >= 0.94
    foreseen = [80 * population.estimate(each).growth_needed() for each in population.draw(30, 80)]
    assert np.median(foreseen) == pytest.approx(np.median(instants), rel=0.2)


def test_a_crew_that_acts_as_one_is_worth_one_worker():
    alone, crew = (Population(SimulatedSite(right=None, crew=n, together=1)) for n in (1, 5))
    widths = [each.estimate(each.draw(100, 100)).half_width.mean() for each in (alone, crew)]
    assert widths[1] == pytest.approx(widths[0], rel=0.03)


def test_answers_that_trained_the_model_count_as_plain_sampling():
    """The model has learnt these very instants by heart, and is wrong everywhere else."""
    counts, ones = np.zeros((100, 3, 4)), np.ones(100)
    counts[:30, 0, 0] = counts[30:, 1, 1] = 1
    estimate = estimate_shares(Tally(counts, ones, ones, np.zeros(100, bool), np.array([0.8, 0.2])))
    assert estimate.share[0] == pytest.approx(0.3)
    assert estimate.half_width == pytest.approx(0.09, abs=0.01)


@pytest.mark.parametrize("count", [1, 2, 3])
def test_the_first_answers_give_wide_intervals_not_errors(count):
    population = Population(SimulatedSite(crew=2, missed=0.3))
    with np.errstate(all="raise", under="ignore"):
        estimate = population.estimate(population.draw(50, count))
    assert (estimate.half_width > 0.25).all()
