"""What could mislead a reader of a period's figures."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from service.config import Site
from service.reports.shares import in_order
from service.reports.totals import Cell
from service.reports.wording import words

NAMED_ACTIVITIES = 4
SEVERAL_CAMERAS = (
    "The cameras' times are added, so a worker whom two see at once counts twice. "
    "If their views overlap, choose one camera."
)


def category_cautions(cells: Iterable[Cell], site: Site | None) -> list[str]:
    """Segments keep the category that they were stored with, whatever the site says by now.

    `site` is None where another site file gave the categories, as on a hub.
    """
    stored: dict[tuple[str, str], set[str]] = defaultdict(set)
    for zone, activity, category in {cell[1:4] for cell in cells}:
        stored[zone, activity].add(category)
    changed: dict[str, set[str]] = defaultdict(set)
    for (zone, activity), categories in stored.items():
        if len(categories) > 1 or (site and site.categorize(activity, zone) not in categories):
            changed[activity] |= categories
    if not changed:
        return []
    named = [_counted_as(each, changed[each]) for each in sorted(changed)[:NAMED_ACTIVITIES]]
    if len(changed) > len(named):
        named.append(f"and {len(changed) - len(named)} more")
    return [
        "Categories have been changed, and time keeps the one that it was recorded under: "
        f"{'; '.join(named)}."
    ]


def _counted_as(activity: str, categories: Collection[str]) -> str:
    names = " and as ".join(map(words, in_order(categories))).lower()
    return f"{words(activity)} counts here as {names}"
