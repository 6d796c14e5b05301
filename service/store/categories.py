"""A category is looked up whenever it is read, so that a new mapping holds for all past time."""

import sqlite3
from collections.abc import Callable, Mapping
from functools import cache
from typing import Self

from service.domain.events import Schema
from service.domain.site import Category, Site

OWN = ""
"""Stands for this service among the boxes of a hub, whose sources are called `BOX/CAMERA`."""

Categorize = Callable[[str, str, str | None], str]
"""From a source, an activity and a zone."""


class CategoryMapping(Schema):
    categories: dict[str, Category]
    zone_categories: dict[str, dict[str, Category]]

    @classmethod
    def of(cls, site: Site) -> Self:
        return cls.model_validate(site, from_attributes=True)


def category_of(
    connection: sqlite3.Connection, source: str, activity: str, zone: str | None
) -> str:
    """Look up a category by the mappings of the store that the connection belongs to."""
    category: str = connection.execute(
        "SELECT category(?, ?, ?)", (source, activity, zone)
    ).fetchone()[0]
    return category


def box_of(source: str, mappings: Mapping[str, CategoryMapping]) -> str:
    box = source.partition("/")[0]
    return box if box in mappings else OWN


def categorizer(mappings: Mapping[str, CategoryMapping]) -> Categorize:
    @cache
    def site_of(box: str) -> Site:
        return Site.model_construct(**dict(mappings.get(box, ())))

    @cache
    def categorize(source: str, activity: str, zone: str | None) -> str:
        return site_of(box_of(source, mappings)).categorize(activity, zone)

    return categorize
