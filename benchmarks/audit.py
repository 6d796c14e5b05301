"""Audits: coverage and width

Each row is 1,000 simulated audits of a simulated site whose true shares are known. The site has
four categories (50, 20, 15 and 15%), one worker and a model that is right 90% of the time, unless
the row says otherwise. `harness/simulated_audits.py` gives each site's settings. Coverage is how
often the 95% interval held the truth, for the category where that was least often; with 1,000
audits it is known to about 1.3 points. "Until enough" stops at the first instant at which every
interval is within 5 points, as the page says. Where that comes out under 94%, further audits of the
same site tell whether it was chance, and both figures are given.

Widths are half the direct-work rate's interval, in points, as a mean. Plain sampling is Wilson's
interval from the same answers without the model.
"""

import numpy as np

from benchmarks.page import table
from harness.simulated_audits import SITES, Population, SimulatedSite

AUDITS = 1000
LEAST_COVERAGE = 0.94


def coverage() -> str:
    rows = []
    for name, site in SITES.items():
        population = Population(site)
        covered = [
            np.concatenate([population.covers(population.estimate(each)) for each in batches])
            for batches in (np.split(population.draw(AUDITS, n), 20) for n in (30, 100, 300))
        ]
        stopped, instants = population.audit_until_enough(AUDITS)
        least = [f"{each.mean(axis=0).min():.1%}" for each in (*covered, stopped)]
        if stopped.mean(axis=0).min() < LEAST_COVERAGE:
            more = np.concatenate([population.audit_until_enough(AUDITS)[0] for _ in range(5)])
            least[-1] += f" ({more.mean(axis=0).min():.1%} in {len(more):,} more)"
        rows.append([name, *least, f"{np.median(instants):.0f}"])
    header = ["site", "30 instants", "100", "300", "until enough", "median instants until enough"]
    return table(header, rows)


def widths() -> str:
    rows = []
    for right, answers in (
        (None, 50),
        (None, 160),
        (None, 400),
        (0.8, 160),
        (0.9, 160),
        (0.95, 160),
    ):
        for shares in (SimulatedSite.shares, (0.5, 0.5)):
            population = Population(SimulatedSite(shares, right=right))
            drawn = population.draw(AUDITS, answers)
            estimate = population.estimate(drawn)
            ours = (estimate.high - estimate.low)[:, 0].mean() / 2
            p, z = population.counts[drawn][..., 0].sum(axis=(1, 2)) / answers, 1.96
            plain = (z * np.sqrt(answers * p * (1 - p) + z**2 / 4) / (answers + z**2)).mean()
            model = "useless" if right is None else f"right {right:.0%}"
            figures = [f"{100 * ours:.2f}", f"{100 * plain:.2f}", f"{ours / plain:.2f}"]
            rows.append([model, len(shares), answers, *figures])
    return table(["model", "categories", "answers", "width", "plain sampling", "ratio"], rows)


def measure() -> str:
    return f"## Coverage\n\n{coverage()}\n\n## Width\n\n{widths()}"
