"""Splits recordings for cross-validation, or into a training and a held-out part."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Literal

from capture.errors import InputError
from service.recognition.dataset import Recording
from service.recognition.labels import Label

Kind = Literal["subject", "sequence", "label"]
_ONE_IN = 4
_FEWEST_HELD_LABELS = 4


def folds(
    recordings: Sequence[Recording], count: int
) -> tuple[Kind, list[tuple[list[Recording], list[Recording]]]]:
    """Training and test recordings. The sorted subjects, or else sequences, are dealt in turn."""
    labels = [label for recording in recordings for label in recording.labels]
    unnamed = [label for label in labels if label.subject is None]
    if 0 < len(unnamed) < len(labels):
        raise InputError(
            f"Row {unnamed[0].row} of the labels has no subject, though others have. "
            "Fill in who it was, so that nobody is both trained and tested on."
        )
    kind: Kind = "subject" if len({label.subject for label in labels}) > 1 else "sequence"
    groups = _groups(recordings, kind)
    if len(groups) < 2:
        raise InputError(
            "Cross-validation needs labels of at least two subjects or sequences. "
            "Label another, or score a model with --model."
        )
    count = min(count, len(groups))
    return kind, [_by_group(recordings, kind, groups[fold::count]) for fold in range(count)]


def hold_out(
    recordings: Sequence[Recording],
) -> tuple[Kind, list[Recording], list[Recording]] | None:
    """Hold out about a quarter, by subject if possible, while the rest shows every activity."""
    kind: Kind
    for kind in ("subject", "sequence"):
        groups = _groups(recordings, kind)
        spare = Counter(label.activity for one in recordings for label in one.labels)
        floor = {name: count / 2 for name, count in spare.items()}
        shown: dict[str, Counter[str]] = {group: Counter() for group in groups}
        for recording in recordings:
            for label in recording.labels:
                shown[getattr(label, kind) or ""][label.activity] += 1
        chosen = []
        for group in groups[1::_ONE_IN]:
            if all(spare[name] - count >= floor[name] for name, count in shown[group].items()):
                spare -= shown[group]
                chosen.append(group)
        kept, held = _by_group(recordings, kind, chosen)
        if sum(len(recording.labels) for recording in held) >= _FEWEST_HELD_LABELS:
            return kind, kept, held
    seen: Counter[str] = Counter()

    def is_held(label: Label) -> bool:
        seen[label.activity] += 1
        return seen[label.activity] % _ONE_IN == 2

    kept, held = _divide(recordings, is_held)
    enough = sum(len(recording.labels) for recording in held) >= _FEWEST_HELD_LABELS
    return ("label", kept, held) if enough else None


def _groups(recordings: Sequence[Recording], kind: Kind) -> list[str]:
    return sorted({getattr(label, kind) or "" for one in recordings for label in one.labels})


def _by_group(
    recordings: Sequence[Recording], kind: Kind, groups: Sequence[str]
) -> tuple[list[Recording], list[Recording]]:
    chosen = set(groups)
    return _divide(recordings, lambda label: (getattr(label, kind) or "") in chosen)


def _divide(
    recordings: Sequence[Recording], is_held: Callable[[Label], bool]
) -> tuple[list[Recording], list[Recording]]:
    sides: tuple[list[Recording], list[Recording]] = [], []
    for recording in recordings:
        held = [is_held(label) for label in recording.labels]
        for side in (False, True):
            pairs = zip(recording.labels, held, strict=True)
            if labels := tuple(label for label, where in pairs if where == side):
                sides[side].append(replace(recording, labels=labels))
    return sides
