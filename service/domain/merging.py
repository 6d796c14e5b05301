"""Merges a form's changes into settings that someone else may have changed meanwhile."""

from collections.abc import Mapping
from typing import TypeVar

from capture.errors import InputError

Value = TypeVar("Value")


class StaleSave(InputError):
    """Two people changed the same setting, and the later change was not saved."""


def merge(
    base: Mapping[str, Value], mine: Mapping[str, Value], theirs: Mapping[str, Value], what: str
) -> dict[str, Value]:
    """Three-way merge: apply to `theirs` what `mine` adds to, changes in or removes from `base`.

    `what` names an entry in the refusal, as in "the zone".
    """
    if theirs == base:
        return dict(mine)  # in the order that the form gave
    merged = dict(theirs)
    for key in {**base, **mine}:
        if mine.get(key) in (base.get(key), theirs.get(key)):
            continue
        if theirs.get(key) != base.get(key):
            raise StaleSave(
                f"Nothing was saved: someone else has changed {what} {key!r} since this form was "
                "loaded. Reload the page, and make your change again."
            )
        if key in mine:
            merged[key] = mine[key]
        else:
            del merged[key]
    return merged
