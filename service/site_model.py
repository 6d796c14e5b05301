"""Loads a model for a site, whose written goals must speak of that model's activities."""

from pathlib import Path

from capture.errors import InputError
from service.config import Site
from service.goals.settings import check_names
from service.recognition.model import Model, load_model


def load_model_for(site: Site, path: Path | None) -> Model:
    model = load_model(path)
    try:
        check_names(site.goals, activities=model.activities)
    except ValueError as error:
        raise InputError(f"The site's goals do not fit the model: {error}.") from None
    return model
