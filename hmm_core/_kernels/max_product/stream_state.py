"""The columns and rows of the arrays in which an online decoder keeps its state."""

import math

# Columns of `counters`, which has a row for each stream. SEEN, DECIDED and FIRST number frames;
# FIRST is the one with which the present sequence began.
SEEN, DECIDED, FIRST, FORCED, IMPOSSIBLE, CURRENT, HELD, CONTESTED, NEXT_CHECK = range(9)
# Columns of `sums`: the best path's log-probability, its rounding error, and its latest term.
TOTAL, ERROR, LAST_TOP = range(3)
# Rows of the integers that a kernel writes for each decision.
STATE, BEGINS, STREAM = range(3)
# In place of a count of rows taken: the block holds NaN or plus infinity.
INVALID = -1
UNLIMITED = 2**62
# A path at least this probable, relative to the best, is a rival.
LOG_RIVAL = math.log(0.01)
