"""Reads the names that people write in a sheet: of activities, categories and sources."""

import difflib
import re
import unicodedata
from collections.abc import Collection, Iterable
from pathlib import PureWindowsPath

from service.domain.checks import CANNOT_TELL, NOT_A_WORKER
from service.domain.site import CATEGORIES

_OTHER_WORDS = {
    NOT_A_WORKER: "not a worker, not worker, no worker, non worker, not a person, nobody, no one, "
    "none, empty, false, false detection",
    CANNOT_TELL: "cannot tell, can't tell, cannot see, can't see, don't know, unknown, unclear, "
    "unsure, not sure, hidden, ?, ??, ???",
    "direct_work": "direct, work, working",
    "preparatory_work": "preparatory, preparation, prep, prep work",
    "tools_equipment": "tools, tools and equipment, equipment",
    "material_handling": "handling, materials handling, material, materials",
    "travel": "traveling, travelling",
    "waiting": "wait",
    "personal": "break, personal time",
    "unclassified": "other",
    "walk": "walking",
    "carry": "carrying",
    "climb": "climbing",
    "pick_up": "picking up",
    "put_down": "putting down",
}
NO_ANSWER = {"", "-", "\N{EN DASH}", "\N{EM DASH}", "n/a", "na"}


def _key(name: str) -> str:
    """Ignore case, spaces and punctuation, so that `Pick-up` is `pick_up`."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold()) or name


class Vocabulary:
    """The answers that a checker may give, under every spelling."""

    def __init__(self, activities: Iterable[str]) -> None:
        self._own = {*CATEGORIES, *activities} - {"unknown"}
        self._names = {
            _key(word.strip()): name
            for name, words in _OTHER_WORDS.items()
            for word in words.split(",")
        }
        self._names |= {_key(name): name for name in sorted(self._own)}

    def find(self, written: str) -> str | None:
        return written if written in self._own else self._names.get(_key(written))

    def closest(self, written: str) -> str | None:
        close = difflib.get_close_matches(_key(written)[:100], self._names, 1, 0.75)
        return self._names[close[0]] if close else None


def find_source(written: str, sources: Collection[str]) -> str | None:
    """Allow for another case, a file's folder and suffix, and leading zeros that were dropped."""
    if written in sources:
        return written
    for name in (written, PureWindowsPath(written).name, PureWindowsPath(written).stem):
        alike = [each for each in sources if _key(each).lstrip("0") == _key(name).lstrip("0")]
        if len(alike) == 1:
            return alike[0]
    return None
