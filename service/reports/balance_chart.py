"""The crew-balance chart as a Plotly figure."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable
from datetime import datetime, timedelta, timezone
from itertools import accumulate
from zoneinfo import ZoneInfo

from service.domain.events import to_ms
from service.reports.charts import Figure, figure, plain, review_address
from service.reports.palette import category_color
from service.reports.shapes import CrewBalance, Lane
from service.reports.shares import in_order
from service.reports.wording import duration, words

MOST_NAMED_STRETCHES = 60
MOST_NAMED_SPANS = 7

_TimeAxis = tuple[Callable[[datetime], str | float], Figure, list[Figure]]
"""Where a moment lies on the axis, the axis, and the lines that mark time left out."""


def lane_name(lane: Lane, balance: CrewBalance) -> str:
    if lane.role:
        alone = sum(each.role == lane.role for each in balance.lanes) == 1
        return words(lane.role) if alone else f"{words(lane.role)} {lane.number}"
    others = [each for each in balance.lanes if not each.role]
    several = sum(each.number == 1 for each in others) > 1
    by_worker = all(each.worker is not None for each in others)
    by_worker &= several or len({each.source for each in others}) == 1
    name = f"worker {lane.worker}" if by_worker else f"lane {lane.number}"
    return f"{lane.source}, {name}" if several else words(name)


def crew_balance(balance: CrewBalance, time_zone: ZoneInfo, *, linked: bool = False) -> Figure:
    """Chart each lane over time. With `linked`, each bar carries its address in Review."""
    place, time_axis, breaks = (_broken_axis if len(balance.spans) > 1 else _clock_axis)(
        balance, time_zone
    )
    roomy = all(len(lane.stretches) <= MOST_NAMED_STRETCHES for lane in balance.lanes)
    bars = defaultdict(list)
    for row, lane in enumerate(balance.lanes):
        for stretch in lane.stretches:
            bars[stretch.category].append((row, stretch))
    data = [
        {
            "type": "bar",
            "orientation": "h",
            "y": [row for row, _ in bars[category]],
            "base": [place(each.start) for _, each in bars[category]],
            "x": [each.seconds * 1000 for _, each in bars[category]],
            "hovertext": [
                f"{plain(words(each.activity))}, {duration(each.seconds)}"
                for _, each in bars[category]
            ],
            "hoverinfo": "text",
            "customdata": [review_address(each) for _, each in bars[category] if linked],
            "text": [plain(words(each.activity)) for _, each in bars[category]] if roomy else [],
            "textposition": "inside",
            "insidetextanchor": "middle",
            "textangle": 0,
            "width": 0.72,
            "marker": {
                "color": category_color(category),
                "line": {"color": "#fff", "width": 1 if roomy else 0},
            },
        }
        for category in in_order(bars)
    ]
    return figure(
        data,
        height=50 + 38 * len(balance.lanes),
        barmode="overlay",
        uniformtext={"minsize": 11, "mode": "hide"},
        shapes=breaks,
        xaxis=time_axis | {"fixedrange": False},
        yaxis={
            "tickvals": list(range(len(balance.lanes))),
            "ticktext": [f"{plain(lane_name(lane, balance))} " for lane in balance.lanes],
            "range": [len(balance.lanes) - 0.5, -0.5],
            "showgrid": False,
        },
    )


def _clock_axis(balance: CrewBalance, time_zone: ZoneInfo) -> _TimeAxis:
    # One offset throughout, or the hour repeated at a clock change would be drawn over itself.
    start = balance.start.astimezone(time_zone)
    clock = timezone(start.utcoffset() or timedelta())

    def local(moment: datetime) -> str:
        return moment.astimezone(clock).replace(tzinfo=None).isoformat()

    clock_changes = balance.end.astimezone(time_zone).utcoffset() != start.utcoffset()
    axis = {
        "type": "date",
        "range": [local(balance.start), local(balance.end)],
        "tickformatstops": [
            {"dtickrange": [None, 59_999], "value": "%H:%M:%S\n%a %d %b"},
            {"dtickrange": [60_000, 86_399_999], "value": "%H:%M\n%a %d %b"},
            {"dtickrange": [86_400_000, None], "value": "%a %d %b"},
        ],
        "title": {"text": f"All times {start:%Z}" if clock_changes else ""},
    }
    return local, axis, []


def _broken_axis(balance: CrewBalance, time_zone: ZoneInfo) -> _TimeAxis:
    """Lay the spans side by side, in milliseconds, each named by its start and end."""
    slot_ms = 1000 * (balance.slot_s or 0)
    starts = [to_ms(start) - slot_ms for start, _ in balance.spans]
    lengths = [to_ms(end) - to_ms(start) + 2 * slot_ms for start, end in balance.spans]
    offsets = list(accumulate(lengths, initial=0))

    def place(moment: datetime) -> float:
        span = bisect_right(starts, to_ms(moment)) - 1
        return offsets[span] + to_ms(moment) - starts[span]

    clock = "%H:%M" if max(lengths) > 600_000 else "%H:%M:%S"
    names = [
        f"{start.astimezone(time_zone):%a %d %b<br>{clock}} to {end.astimezone(time_zone):{clock}}"
        for start, end in balance.spans
    ]
    every = -(-len(names) // MOST_NAMED_SPANS)
    axis = {
        "range": [0, offsets[-1]],
        "tickvals": [at + length / 2 for at, length in zip(offsets, lengths, strict=False)][
            ::every
        ],
        "ticktext": names[::every],
        "showgrid": False,
    }
    line = {"type": "line", "yref": "paper", "y0": 0, "y1": 1, "line": {"width": 1, "dash": "dot"}}
    return place, axis, [line | {"x0": at, "x1": at} for at in offsets[1:-1]]
