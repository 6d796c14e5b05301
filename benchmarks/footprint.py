"""What a service and its children hold, sampled as they run."""

import contextlib
from statistics import median

import psutil

from benchmarks.page import table

COLUMNS = ("service, MB", "with capture, MB", "shared pages once, MB", "threads", "open files")


def footprint(server):
    """None if a child ended while it was being read."""
    service = psutil.Process(server.process.pid)
    with contextlib.suppress(psutil.Error):
        family = [service, *service.children()]
        resident = [member.memory_info().rss / 1e6 for member in family]
        threads = sum(member.num_threads() for member in family)
        files = sum(member.num_fds() for member in family)
        return resident[0], sum(resident), _counted_once(family) / 1e6, threads, files


def _counted_once(family):
    """Each process's own pages, plus the most that any of them has resident of each library."""
    own, libraries = 0, {}
    for member in family:
        for mapping in member.memory_maps():
            own += mapping.anonymous
            shared = mapping.rss - mapping.anonymous
            libraries[mapping.path] = max(libraries.get(mapping.path, 0), shared)
    return own + sum(libraries.values())


def footprint_table(unit, length, samples, shown=COLUMNS, parts=6):
    """`samples` are `(time, footprint)`. Each cell is a part's median, and its peak in brackets."""
    rows = []
    for part in range(parts):
        start, end = (length * edge / parts for edge in (part, part + 1))
        columns = zip(*(held for t, held in samples if held and start <= t < end), strict=True)
        cells = [
            f"{median(column):.0f} ({max(column):.0f})"
            for name, column in zip(COLUMNS, columns, strict=True)
            if name in shown
        ]
        rows.append([f"{start:g}-{end:g}", *cells])
    return table([unit, *shown], rows)
