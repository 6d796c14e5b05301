"""Plotly figures, as plain data for the page and the report to draw."""

import html
import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import quote_plus
from zoneinfo import ZoneInfo

from capture.settings import CameraSettings
from service.domain.events import to_ms
from service.reports.palette import category_color
from service.reports.shapes import (
    Cycles,
    FloorMap,
    HourLifts,
    Moment,
    Stretch,
    Summary,
    Wait,
)
from service.reports.shares import direct_work_range, in_order
from service.reports.wording import duration, percent_range, words

Figure = dict[str, Any]
_Column = tuple[float, str, Mapping[str, float]]
"""A column's place on the axis, its label, and its seconds by category."""

HOUR = timedelta(hours=1)
MOST_LABELLED_COLUMNS = 16
MOST_SPACED_COLUMNS = 70
MOST_SQUARES_ACROSS = 160
_GRID = "#e6ebf0"
_quoted = lru_cache(quote_plus)


def plotly_script() -> Path:
    """Locate plotly.js without importing plotly, which is slow."""
    package = find_spec("plotly")
    assert package and package.origin, "plotly is a dependency"
    return Path(package.origin).parent / "package_data" / "plotly.min.js"


def spans_days(summary: Summary) -> bool:
    return summary.hours[-1].start - summary.hours[0].start > 26 * HOUR


def by_hour(summary: Summary) -> Figure:
    """Chart time by hour, or by hour of the day where the period spans days."""
    return _columns(_hourly(summary, {hour.start: hour.categories for hour in summary.hours}))


def lifts(summary: Summary, hours: Sequence[HourLifts]) -> Figure:
    columns = _hourly(summary, {hour.start: {"lifts": hour.lifts} for hour in hours})
    counts = [split.get("lifts", 0) for _, _, split in columns]
    bars = {
        "type": "bar",
        "x": [place for place, _, _ in columns],
        "y": counts,
        "text": counts if len(columns) <= MOST_LABELLED_COLUMNS else [],
        "textposition": "outside",
        "hoverinfo": "y",
        "width": 0.74,
        "marker": {"color": category_color("material_handling")},
    }
    lifts_axis: Figure = {
        "title": {"text": "Lifts"},
        "range": [0, 1.15 * max(counts)],
        "tickformat": "d",
    }
    lifts_axis["dtick"] = math.ceil(max(counts) / 5)
    return figure([bars], height=260, xaxis=_column_axis(columns), yaxis=lifts_axis)


def _hourly(summary: Summary, amounts: Mapping[datetime, Mapping[str, float]]) -> list[_Column]:
    """Make a column for each of the summary's hours, or for each hour of the day."""
    zone, first = ZoneInfo(summary.time_zone), summary.hours[0].start
    starts = [(hour.start, hour.start.astimezone(zone)) for hour in summary.hours]
    if spans_days(summary):
        of_day: dict[int, Counter[str]] = defaultdict(Counter)
        for start, local in starts:
            of_day[local.hour].update(amounts.get(start, {}))
        return [(at, f"{at:02}:00", of_day[at]) for at in sorted(of_day)]
    pattern = "%H:%M %Z" if len({local.utcoffset() for _, local in starts}) > 1 else "%H:%M"
    return [
        ((start - first) / HOUR, local.strftime(pattern), amounts.get(start, {}))
        for start, local in starts
    ]


def by_day(summary: Summary) -> Figure:
    return _columns(
        [(at, f"{day.day:%a %d %b}", day.categories) for at, day in enumerate(summary.days)]
    )


def floor_map(floor: FloorMap, camera: CameraSettings | None) -> Figure:
    """Chart time on the floor as a heat map, with the camera at the bottom as in the live plan."""
    xs, zs, grid = _grid(floor)
    most = max(total for row in grid for total in row if total)
    marks = sorted({1, round(math.sqrt(most)), most})
    heat = {
        "type": "heatmap",
        "x": xs,
        "y": zs,
        # On a log scale, or one workplace would hide every path to it.
        "z": [[total and round(math.log(total), 2) for total in row] for row in grid],
        "hovertext": [[total and duration(total) for total in row] for row in grid],
        "hoverinfo": "text",
        "hoverongaps": False,
        "zmin": 0,
        "zmax": math.log(max(most, 2)),
        "colorscale": [[0, "#e9e4f3"], [0.5, "#9478c4"], [1, "#35146b"]],
        "colorbar": {
            "thickness": 10,
            "outlinewidth": 0,
            "tickvals": [math.log(mark) for mark in marks],
            "ticktext": list(map(duration, marks)),
        },
    }
    outlines = [
        {
            "x": [x for x, _ in (*shape.polygon, shape.polygon[0])],
            "y": [z for _, z in (*shape.polygon, shape.polygon[0])],
            "mode": "lines",
            "line": {"color": "#7fa6c4", "width": 1.25},
            "hoverinfo": "skip",
        }
        for shape in (camera.zones if camera else ())
    ]
    names = [
        {
            "x": sum(x for x, _ in shape.polygon) / len(shape.polygon),
            "y": max(z for _, z in shape.polygon),
            "text": plain(shape.name),
            "showarrow": False,
            "yanchor": "bottom",
        }
        for shape in (camera.zones if camera else ())
    ]
    return figure(
        [heat, *outlines],
        height=340,
        annotations=names,
        xaxis={
            "autorange": "reversed",
            "ticksuffix": " m",
            "title": {"text": "Left of the camera", "font": {"size": 12}},
        },
        yaxis={
            "scaleanchor": "x",
            "ticksuffix": " m ",
            "title": {"text": "Ahead of the camera", "font": {"size": 12}},
        },
    )


def review_address(moment: Moment | Wait | Stretch) -> str:
    """Link to a worker's stretch of time in the Review view."""
    at, source = to_ms(moment.start), _quoted(moment.source)
    until = at + round(moment.seconds * 1000)
    return f"#review?source={source}&worker={moment.worker}&at={at}&until={until}"


def cycle_times(cycles: Cycles, *, linked: bool = False) -> Figure:
    times = {
        "type": "bar",
        "x": list(range(cycles.completed - len(cycles.latest_s) + 1, cycles.completed + 1)),
        "y": cycles.latest_s,
        "hovertext": list(map(duration, cycles.latest_s)),
        "hoverinfo": "text",
        "customdata": [review_address(each) for each in cycles.latest if linked],
        "marker": {"color": "#56677a"},
    }
    every = math.ceil(len(cycles.latest_s) / 8)
    return figure(
        [times],
        height=170,
        xaxis={"dtick": every, "tickformat": "d", "showgrid": False, "title": {"text": "Cycle"}},
        yaxis=_duration_axis(1.05 * max(cycles.latest_s), 4),
    )


def _grid(floor: FloorMap) -> tuple[list[float], list[float], list[list[int | None]]]:
    """Fill a whole grid with a border, since Plotly stretches squares over a missing row."""
    xs, zs, _ = zip(*floor.cells, strict=True)
    extent = max(max(xs) - min(xs), max(zs) - min(zs))
    side = floor.cell_m * (1 + extent // (floor.cell_m * MOST_SQUARES_ACROSS))
    seconds: Counter[tuple[int, int]] = Counter()
    for x, z, total in floor.cells:
        seconds[int(x // side), int(z // side)] += total
    columns, rows = (range(min(axis) - 1, max(axis) + 2) for axis in zip(*seconds, strict=True))
    return (
        [(column + 0.5) * side for column in columns],
        [(row + 0.5) * side for row in rows],
        [[seconds.get((column, row)) for column in columns] for row in rows],
    )


def _columns(columns: Sequence[_Column]) -> Figure:
    """Workers' time stacked by category, with the direct-work rate on top."""
    places, labels, splits = zip(*columns, strict=True)
    tallest = max(sum(split.values()) for split in splits)
    crowded = len(columns) > MOST_SPACED_COLUMNS
    line = 0 if crowded else 0.5
    data: list[Figure] = [
        {
            "type": "bar",
            "x": places,
            "y": [split.get(category, 0) for split in splits],
            "hovertext": [
                f"{label}<br>{plain(words(category))}: {duration(split.get(category, 0))}"
                f"<br>Direct-work rate {percent_range(direct_work_range(split))}"
                for label, split in zip(labels, splits, strict=True)
            ],
            "hoverinfo": "text",
            "width": 1 if crowded else 0.74,
            "marker": {"color": category_color(category), "line": {"color": "#fff", "width": line}},
        }
        for category in in_order(category for split in splits for category in split)
    ]
    rates = [
        {
            "x": place,
            "y": sum(split.values()),
            "text": f"{rate.low:.0%}",
        }
        | {"showarrow": False, "yanchor": "bottom", "font": {"size": 11}}
        for place, _, split in columns
        if (rate := direct_work_range(split)) is not None
    ]
    return figure(
        data,
        height=260,
        barmode="stack",
        annotations=rates if len(columns) <= MOST_LABELLED_COLUMNS else [],
        xaxis=_column_axis(columns),
        yaxis=_duration_axis(1.12 * tallest, 5),
    )


def _column_axis(columns: Sequence[_Column]) -> Figure:
    places, labels, _ = zip(*columns, strict=True)
    every = math.ceil(len(columns) * len(labels[0]) / 50)
    spare = max(0.6, (5 - (places[-1] - places[0])) / 2)
    return {
        "tickvals": places[::every],
        "ticktext": labels[::every],
        "range": [places[0] - spare, places[-1] + spare],
        "showgrid": False,
    }


def _duration_axis(top_s: float, most_ticks: int) -> Figure:
    """Label an axis of seconds at round times."""
    round_s = [n * unit for unit in (1, 60) for n in (1, 2, 5, 10, 15, 30)]
    round_s += [n * 3600 * 10**power for power in range(7) for n in (1, 2, 5)]
    step = next(each for each in round_s if top_s / each <= most_ticks)
    ticks = list(range(step, int(top_s) + 1, step))
    labels = [duration(each).removesuffix(" 00 s").removesuffix(" 00 min") + " " for each in ticks]
    return {"range": [0, top_s], "tickvals": ticks, "ticktext": labels}


def figure(data: list[Figure], *, xaxis: Figure, yaxis: Figure, **layout: object) -> Figure:
    axis = {
        "automargin": True,
        "fixedrange": True,
        "gridcolor": _GRID,
        "zeroline": False,
        "ticks": "",
    }
    common = {
        "margin": {"l": 4, "r": 8, "t": 6, "b": 4},
        "font": {"family": "Inter, system-ui, sans-serif", "size": 12, "color": "#566573"},
        "showlegend": False,
        "hovermode": "closest",
    }
    return {
        "data": data,
        "layout": common | layout | {"xaxis": axis | xaxis, "yaxis": axis | yaxis},
    }


def plain(name: str) -> str:
    """Escape a name, since Plotly reads links and styling out of text."""
    return html.escape(name, quote=False)
