"""Formats the tables that `train` and `evaluate` print."""

from collections import Counter
from collections.abc import Mapping, Sequence

from rich.cells import cell_len

from service.recognition.metadata import Metadata
from service.recognition.metrics import Scores

_KEPT_BACK = {
    "subject": "people that it had not seen",
    "sequence": "sequences that it had not seen",
    "label": "other labels of the same sequences, which flatters it",
}


def describe_training(metadata: Metadata, base: Metadata | None = None) -> str:
    """Summarise a trained model. The counts leave out the labels behind the model `base`."""
    data, check = metadata.trained_on, metadata.held_out
    recall = check.recall if check else {}
    examples, seconds = Counter(data.examples), dict(data.seconds)
    if base:
        examples.subtract(base.trained_on.examples)
        seconds |= {name: seconds[name] - old for name, old in base.trained_on.seconds.items()}
    rows = [
        [name, str(examples[name]), f"{seconds[name]:.0f}", _percent(recall.get(name))]
        for name in metadata.activities
    ]
    if check:
        verdict = (
            f"A quick first model was right {check.accuracy:.0%} of the time on "
            f"{check.seconds:.0f} s of {_KEPT_BACK[check.split]}. That covers only "
            f"{', '.join(check.recall)}. "
            "`workface evaluate` measures this properly."
        )
    else:
        scale = "keeps the first model's scale" if base else "is not calibrated"
        verdict = f"There were too few labels to check on any, so confidence {scale}."
    if data.self_labelled_s:
        verdict += f"\nIt also labelled {data.self_labelled_s} s itself, and learned from that."
    if metadata.retained:
        name, share = min(metadata.retained.items(), key=lambda pair: pair[1])
        verdict += (
            f"\nIt keeps the activities that these labels do not show. The worst kept is {name}: "
            f"{share:.0%} of the base model's own examples are still recognised. Work that looks "
            "like one of them is learned only if you label that one too."
        )
    return f"{_table([['activity', 'examples', 'seconds', 'held-out recall'], *rows])}\n\n{verdict}"


def describe_scores(scores: Scores, goals: Mapping[str, float]) -> str:
    overall = [
        ["labelled time", f"{scores.seconds:.0f} s"],
        ["frame accuracy", _percent(scores.accuracy)],
        ["edit score", _percent(scores.edit)],
        *([f"F1 at {overlap}% overlap", _percent(f1)] for overlap, f1 in scores.f1.items()),
        ["time in the wrong total", _percent(scores.misallocated)],
        ["unknown", _percent(scores.unknown)],
        ["calibration error", f"{scores.calibration_error:.3f}"],
        ["mean delay", f"{scores.mean_delay_s:.2f} s"],
        ["longest delay", f"{scores.longest_delay_s:.2f} s"],
        *([title, _percent(share)] for title, share in goals.items()),
    ]
    by_activity = [["activity", "recall", "true share", "share error", "most often taken for"]]
    for name, share in scores.true_share.items():
        mistakes = {k: v for k, v in scores.confusion_s.get(name, {}).items() if k != name}
        by_activity.append(
            [
                name,
                _percent(scores.recall.get(name)),
                _percent(share),
                f"{100 * scores.share_error[name]:+z.1f} points",
                max(mistakes, key=mistakes.__getitem__, default=""),
            ]
        )
    return f"{_table(overall)}\n\n{_table(by_activity)}"


def _percent(share: float | None) -> str:
    return "" if share is None else f"{share:.1%}"


def _table(rows: Sequence[Sequence[str]]) -> str:
    """The first column is set to the left, and the others to the right."""
    cells = [[cell if cell.isprintable() else repr(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    lines = []
    for name, *values in cells:
        padded = (
            " " * (width - cell_len(x)) + x for x, width in zip(values, widths[1:], strict=True)
        )
        lines.append("  ".join([name + " " * (widths[0] - cell_len(name)), *padded]).rstrip())
    return "\n".join(lines)
