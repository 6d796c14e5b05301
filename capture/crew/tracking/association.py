"""Decides which detection belongs to which worker, by gated optimal assignment."""

import math
from collections.abc import Sequence

import numpy as np

from capture.crew.detection.boxes import clipped, holds, iou, share_within, size_of
from capture.crew.detection.clothing import SAME_CLOTHES, clothing_difference
from capture.crew.tracking.duplicates import is_same_body
from capture.crew.tracking.pose_requests import Detection
from capture.crew.tracking.worker import Worker
from capture.site.geometry import Array
from capture.skeleton.joints import HEAD
from capture.sources.frames import Intrinsics

POSE_GATE = 9.5
"""The cost above which a pose cannot join a track. Higher: fewer broken tracks, more swaps."""
LOWEST_IOU = 0.2
"""The overlap below which the detector's box cannot join a track."""
_CLAIMS = {"posed": 0.7, "boxed": 0.2, "lost": 0.0}
"""Added to the overlap, so that of two tracks on one person the better one is kept."""
_PART_SHARE = 0.7
_OWN_REQUEST_BONUS = 1.5
"""A pose is likelier to be of the worker for whom it was requested."""
_UNSURE_PENALTY = 1.5
"""Tentative tracks give way to confirmed ones."""
_PER_CLOTHING, _WORST_CLOTHING = 20.0, 5.0
_SCALE_ERROR, _WORST_SCALE = 0.15, 1.5
_SHARP, _PER_BLUR = 0.7, 10.0
"""A blurred pose is often a blend of two people, and must not claim someone who is lost."""
_FITS_BOX_IOU = 0.3


def assign(costs: Array, gate: float) -> dict[int, int]:
    """Pair rows with columns at the least total cost, where leaving a row alone costs `gate`."""
    # Mostly each row has a best column of its own, and SciPy takes a third of a second to import.
    best = {row: int(own.argmin()) for row, own in enumerate(costs) if (own < gate).any()}
    if len(set(best.values())) == len(best):
        return best
    from scipy.optimize import linear_sum_assignment

    rows, columns = linear_sum_assignment(np.minimum(costs, gate))
    pairs = zip(rows.tolist(), columns.tolist(), strict=True)
    return {row: column for row, column in pairs if costs[row, column] < gate}


def assign_boxes(
    boxes: Sequence[Array], workers: Sequence[Worker], lens: Intrinsics
) -> dict[int, Worker]:
    found = np.array(boxes).reshape(-1, 4)
    gains = np.zeros((len(found), len(workers)))
    for column, worker in enumerate(workers):
        overlaps = iou(found, clipped(worker.box, lens))
        if worker.posed and worker.body is not None:
            # Of someone behind a wall, the detector boxes little more than the head.
            part = share_within(found, worker.body.box) > _PART_SHARE
            part &= holds(found, worker.body.pixels[HEAD])
        else:
            # Someone who steps out from behind a pillar outgrows their box, and the reverse.
            part = share_within(worker.box, found) > _PART_SHARE
            part &= worker.boxed & (overlaps > LOWEST_IOU / 3)
            level = np.abs(found[:, 1] - worker.box[1]) < 0.15 * size_of(worker.box)[1]
            part |= level & (share_within(found, worker.box) > _PART_SHARE)
        overlaps = np.maximum(overlaps, LOWEST_IOU * part)
        claim = _CLAIMS["posed" if worker.posed else "boxed" if worker.boxed else "lost"]
        gains[:, column] = (overlaps + claim) * (overlaps >= LOWEST_IOU)
    return {row: workers[column] for row, column in assign(-gains, 0.0).items()}


def assign_poses(
    detections: Sequence[Detection], workers: Sequence[Worker], lens: Intrinsics
) -> dict[int, Worker]:
    costs = np.array([[_cost(each, worker, lens) for worker in workers] for each in detections])
    pairs = assign(costs.reshape(len(detections), len(workers)), POSE_GATE)
    return {row: workers[k] for row, k in pairs.items()}


def without_duplicates(detections: Sequence[Detection], lens: Intrinsics) -> list[Detection]:
    """Of several requests that found one body, keep the one that was meant for it."""

    def rank(detection: Detection) -> float:
        sought, blur = detection.sought, 4 * (1 - detection.body.sharpness)
        if not isinstance(sought, Worker):
            return blur + POSE_GATE / 2
        return blur + min(_cost(detection, sought, lens), POSE_GATE) + 2 * (not sought.posed)

    def clashes(detection: Detection, others: Sequence[Detection]) -> bool:
        return any(o is not detection and is_same_body(detection.body, o.body) for o in others)

    contested = [detection for detection in detections if clashes(detection, detections)]
    kept = [each for each in detections if not any(each is other for other in contested)]
    for detection in sorted(contested, key=rank):
        if not clashes(detection, kept):
            kept.append(detection)
    return kept


def _cost(detection: Detection, worker: Worker, lens: Intrinsics) -> float:
    """Return the negative log-likelihood of a pose's place, clothes and size for this worker."""
    body, own = detection.body, detection.sought is worker
    if detection.found_on is None:
        return -_OWN_REQUEST_BONUS if own else math.inf
    # Boxes this far apart are the common case, and cheap to rule out.
    if (
        max(body.box[0] - worker.box[2], worker.box[0] - body.box[2]) > 0
        and worker.posed
        and not own
    ):
        return math.inf
    cost = math.inf
    if worker.body is not None:
        unlike = max(0.0, clothing_difference(worker.clothing, body.clothing) - SAME_CLOTHES)
        resized = math.log(body.scale / worker.skeleton.scale) / _SCALE_ERROR
        cost = worker.filter.surprise(body.centre, body.ranged_by)
        cost += min(_PER_CLOTHING * unlike, _WORST_CLOTHING) + min(resized**2 / 2, _WORST_SCALE)
        if not worker.posed:
            cost += _PER_BLUR * max(0.0, _SHARP - body.sharpness)
    # The box says little of range and clothes, so it only vouches for a pose that fills it.
    by_box = worker.boxed and not worker.posed and (worker.body is None or not worker.ranged)
    if by_box and (fit := float(iou(clipped(body.box, lens), worker.box))) > _FITS_BOX_IOU:
        cost = min(cost, POSE_GATE * (1 - fit))
    return cost - _OWN_REQUEST_BONUS * own + _UNSURE_PENALTY * (not worker.confirmed)
