"""Loads a model for a site, whose goals and categories must speak of that model's activities."""

import re
from collections.abc import Sequence
from pathlib import Path

from capture.errors import InputError
from service.default_model import DEFAULT_MODEL
from service.domain.alert_settings import check_alert_names
from service.domain.goal_settings import check_names
from service.domain.site import Site
from service.recognition.model import Model, load_model


def load_model_for(site: Site, path: Path | None) -> Model:
    model = load_model(path or DEFAULT_MODEL)
    check_fit(site, model)
    return model


def check_fit(site: Site, model: Model) -> None:
    """Refuse a site whose goals, alerts or categories misname what the model reports."""
    try:
        check_names(site.goals, activities=model.activities)
        check_alert_names(site.alerts, goal=goal_names(site, model))
    except ValueError as error:
        raise InputError(f"The site's goals or alerts do not fit the model: {error}.") from None
    _check_spellings(site, model.activities)


def goal_names(site: Site, model: Model) -> list[str]:
    """Return the names of the site's written goals and the model's learned ones."""
    learned = model.goals.metadata.names if model.goals else ()
    return sorted({*(goal.name for goal in site.goals), *filter(None, learned)})


def _check_spellings(site: Site, activities: Sequence[str]) -> None:
    """Refuse a category for a near-miss of an activity's name. Other models' names pass."""

    def plain(name: str) -> str:
        return re.sub(r"[\s_-]+", "", name.casefold())

    spelt = {plain(activity): activity for activity in activities}
    for mapping in (site.categories, *site.zone_categories.values()):
        for name in mapping.keys() - {*activities}:
            if (meant := spelt.get(plain(name))) and meant not in mapping:
                raise InputError(
                    f"The site file gives a category to {name!r}, which the model calls "
                    f"{meant!r}. Spell it as the model does."
                )
