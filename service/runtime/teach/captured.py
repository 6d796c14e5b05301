"""When each captured track was taken, so that erasing a period reaches its skeletons too."""

from service.runtime.teach.workspace import FOLDER, Workspace
from service.store import Store

_KEY = "teach:captured"
_Periods = dict[str, tuple[int, int]]


def note_captured(store: Store, names: list[str], from_ms: int, to_ms: int) -> None:
    store.put(_KEY, (store.get(_KEY, _Periods) or {}) | dict.fromkeys(names, (from_ms, to_ms)))


def erase_captured(store: Store, from_ms: int, to_ms: int) -> int:
    """Deletes the tracks that overlap the period, with their labels, and counts them."""
    spans, workspace = store.get(_KEY, _Periods) or {}, Workspace(store.path.parent / FOLDER)
    inside = {name for name, (start, end) in spans.items() if start < to_ms and end > from_ms}
    present = inside.intersection(workspace.track_paths())
    for name in present:
        workspace.delete_track(name)
    store.put(_KEY, {name: span for name, span in spans.items() if name not in inside})
    return len(present)
