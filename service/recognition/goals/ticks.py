"""Divides a segment into ticks, which are the frames of the step graph.

Ticks lengthen as a segment goes on. A minute of one activity is therefore not sixty times the
evidence of a second, as errors of recognition last too, and long work is cheap to decode.
"""

TICK_S = 0.2
PHASES = 3
"""A tick is scored as the beginning, the middle or the end of an activity."""
_SHARE_OF_AGE, _LONGEST_S = 0.125, 10.0


def tick_length(age_s: float) -> float:
    """Return the length of a tick that begins this long into its segment."""
    return min(TICK_S * max(1, int(_SHARE_OF_AGE * age_s / TICK_S + 1e-6)), _LONGEST_S)


def ticks_in(seconds: float) -> int:
    """Count the whole ticks in a segment of this length."""
    count, age_s = 0, 0.0
    while (age_s := age_s + tick_length(age_s)) <= seconds:
        count += 1
    return count


def tick_edges(start_s: float, from_s: float, until_s: float, final: bool) -> list[float]:
    """Divide the rest of a segment. Less than half a tick is left to the one before it."""
    edges = [from_s]
    while (edge := round(edges[-1] + tick_length(edges[-1] - start_s), 3)) < until_s - TICK_S / 2:
        edges.append(edge)
    return [*edges, until_s] if final else edges
