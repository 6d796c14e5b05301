"""Simulated audits: a population of instants with known truth, and random checks of it."""

from dataclasses import dataclass

import numpy as np

from service.reports.audit.estimator import (
    CANNOT_TELL,
    MISSED,
    NOT_A_WORKER,
    TARGET,
    ShareEstimate,
    Tally,
    estimate_shares,
)

INSTANTS = 100_000


@dataclass(frozen=True)
class SimulatedSite:
    shares: tuple[float, ...] = (0.5, 0.2, 0.15, 0.15)
    """Of each category. The first stands for direct work."""
    right: float | None = 0.9
    """How often the model is right. None for one that guesses."""
    bias: float = 0.0
    """How often it says direct work, whatever is done."""
    crew: int = 1
    together: float = 0.0
    """How often the whole crew does one thing, and the model gives all one answer."""
    present: float = 1.0
    missed: float = 0.0
    """How often the tracker misses someone at direct work. Others are missed a quarter as often."""
    false: float = 0.0
    """How often it follows something that is no worker, which it calls the last category."""
    cannot_tell: float = 0.0
    """How often the checker cannot tell direct work. Other categories are a third as hard."""


SITES = {
    "good model": SimulatedSite(),
    "good model, even split": SimulatedSite((0.5, 0.5)),
    "nearly perfect model": SimulatedSite(right=0.98),
    "useless model": SimulatedSite(right=None),
    "biased model": SimulatedSite(right=0.95, bias=0.4),
    "missed and false workers": SimulatedSite(crew=3, present=0.7, missed=0.4, false=0.1),
    "rare categories": SimulatedSite((0.6, 0.365, 0.025, 0.01)),
    "rare categories, useless model": SimulatedSite((0.6, 0.365, 0.025, 0.01), right=None),
    "crew of five, mostly in step": SimulatedSite(right=0.8, crew=5, together=0.8),
    "crew of five in step, useless model": SimulatedSite(right=None, crew=5, together=1),
    "direct work hard to tell": SimulatedSite(cannot_tell=0.1),
}


class Population:
    """Every instant of a simulated site."""

    def __init__(self, site: SimulatedSite, seed: int = 0) -> None:
        random, size = np.random.default_rng(seed), (INSTANTS, site.crew)
        categories = len(site.shares)
        truth = random.choice(categories, size, p=site.shares)
        guess = random.choice(categories, size, p=site.shares)
        other = (truth + random.integers(1, categories, size)) % categories
        said = (
            guess
            if site.right is None
            else np.where(random.random(size) < site.right, truth, other)
        )
        said[random.random(size) < site.bias] = 0
        together = random.random((INSTANTS, 1)) < site.together
        truth, said = (np.where(together, each[:, :1], each) for each in (truth, said))
        said[random.random(size) < site.missed * np.where(truth == 0, 1, 1 / 4)] = MISSED
        hard = random.random(size) < site.cannot_tell * np.where(truth == 0, 1, 1 / 3)
        present = random.random(size) < site.present
        self.counts = np.zeros((INSTANTS, categories + 1, categories + 2))
        answer = np.where(hard, CANNOT_TELL, truth)
        np.add.at(self.counts, (np.arange(INSTANTS)[:, None], said, answer), present)
        self.counts[:, categories - 1, NOT_A_WORKER] = random.random(INSTANTS) < site.false
        self.truth = np.bincount(truth[present], minlength=categories) / present.sum()
        self.model_crew = self.counts.sum(axis=-1).mean(axis=0)[:MISSED]
        self._random = random

    def draw(self, audits: int, instants: int) -> np.ndarray:
        return self._random.integers(INSTANTS, size=(audits, instants))

    def estimate(self, drawn: np.ndarray) -> ShareEstimate:
        ones, unseen = np.ones(drawn.shape), np.ones(drawn.shape[-1], bool)
        return estimate_shares(Tally(self.counts[drawn], ones, ones, unseen, self.model_crew))

    def covers(self, estimate: ShareEstimate) -> np.ndarray:
        """[audit, category]"""
        return (estimate.low <= self.truth) & (self.truth <= estimate.high)

    def audit_until_enough(self, audits: int, most: int = 1500) -> tuple[np.ndarray, np.ndarray]:
        """Stop each audit at its first narrow interval. Return its coverage and its instants."""
        drawn = self.draw(audits, most)
        covered, stopped = np.zeros((audits, len(self.truth)), bool), np.zeros(audits, int)
        next_look = np.full(audits, 20)
        while not stopped.all():
            count = next_look[stopped == 0].min()
            due = np.flatnonzero((next_look == count) & (stopped == 0))
            estimate = self.estimate(drawn[due, :count])
            covered[due] = self.covers(estimate)
            stopped[due[(estimate.half_width <= TARGET) | (count == most)]] = count
            # An interval shrinks no faster than 1 / count, so no skipped look could stop.
            next_look[due] = np.clip(count * estimate.half_width / TARGET, count + 1, most)
        return covered, stopped
