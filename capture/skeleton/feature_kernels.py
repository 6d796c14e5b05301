"""The loops behind `FeatureStream`. Clear numba's cache after changing a constant that they use."""

import math

import numpy as np
from numba import njit
from numpy.typing import NDArray

from capture.skeleton import features as layout
from capture.skeleton import joints as body
from capture.skeleton.features import MAX_GAP_S, STEP_S, TIME_TOLERANCE_S
from capture.skeleton.joints import JOINT_COUNT, SEEN_CONFIDENCE

Singles = NDArray[np.float32]
Doubles = NDArray[np.float64]

_BONES = np.array(body.LIMB_BONES + body.TORSO_BONES)
_BONE_LENGTHS = np.array([0.28, 0.28, 0.42, 0.42, 0.25, 0.25, 0.41, 0.41, 0.35, 0.2, 0.5, 0.5])
_LIMB_COUNT = len(body.LIMB_BONES)
_TRUNK_LENGTH = 0.49
_ENDS = np.array([body.LEFT_WRIST, body.RIGHT_WRIST, body.LEFT_ANKLE, body.RIGHT_ANKLE])
_PAIRS = np.array(
    [
        (body.LEFT_WRIST, body.RIGHT_WRIST),
        (body.LEFT_WRIST, body.HEAD),
        (body.RIGHT_WRIST, body.HEAD),
        (body.LEFT_WRIST, body.LEFT_SHOULDER),
        (body.RIGHT_WRIST, body.RIGHT_SHOULDER),
        (body.LEFT_ANKLE, body.RIGHT_ANKLE),
    ]
)
_DRIFT_RATES = np.array([STEP_S / 2.0, STEP_S / 8.0])
_RESTLESS = np.array(
    [body.HEAD, body.LEFT_ELBOW, body.RIGHT_ELBOW, body.LEFT_WRIST, body.RIGHT_WRIST]
)
_UNREST_RATE = STEP_S / 0.6
_SIZE_MEMORY = 150.0  # metres of bone: the last three seconds or so of a whole body

_POSITIONS, _DIRECTIONS = layout.POSITIONS.start, layout.DIRECTIONS.start
_VELOCITIES, _TRAVEL, _SPEEDS = layout.VELOCITIES.start, layout.TRAVEL.start, layout.SPEEDS.start
_DISTANCES, _DRIFT, _SEEN = layout.DISTANCES.start, layout.DRIFT.start, layout.SEEN.start
_FLAT, _UNREST = layout.FLAT, layout.UNREST.start

# Rows of the memory. The first 13 hold the joints of the step before.
_SIZE, _ACROSS, _ROOT, _NECK, _SHIFT, _PLACES, _HEADINGS = 13, 14, 15, 16, 17, 18, 20
_RESTING_PLACES, _UNRESTS = 22, 27
MEMORY_SHAPE = (32, 3)


@njit(cache=True, nogil=True, error_model="numpy")
def resample(
    sighted: Doubles,
    sightings: Singles,
    clock: Doubles,
    last: Singles,
    t: Doubles,
    poses: Singles,
    nearest: NDArray[np.intp],
    fresh: NDArray[np.bool_],
) -> int:
    """Interpolates sightings at each step. `clock` is the last sighting, origin and step number."""
    count = 0
    for row in range(len(sighted)):
        now = sighted[row]
        hidden = now - clock[0] > MAX_GAP_S + TIME_TOLERANCE_S
        if hidden:
            clock[1], clock[2] = now, 0.0
        while clock[1] + clock[2] * STEP_S <= now + TIME_TOLERANCE_S and count < len(t):
            t[count] = min(clock[1] + clock[2] * STEP_S, now)
            share = 1.0 if hidden else (t[count] - clock[0]) / (now - clock[0])
            for joint in range(JOINT_COUNT):
                for axis in range(4):
                    before, after = last[joint, axis], sightings[row, joint, axis]
                    value = before + share * (after - before)
                    if hidden or math.isnan(value):
                        value = after if share > 0.5 else before
                    poses[count, joint, axis] = value
            nearest[count] = row if share > 0.5 else row - 1
            fresh[count] = hidden
            clock[2] += 1.0
            count += 1
        clock[0] = now
        for joint in range(JOINT_COUNT):
            for axis in range(4):
                last[joint, axis] = sightings[row, joint, axis]
    return count


@njit(error_model="numpy")
def _distance(pose: Singles, a: int, b: int) -> float:
    x, y, z = pose[a, 0] - pose[b, 0], pose[a, 1] - pose[b, 1], pose[a, 2] - pose[b, 2]
    return math.sqrt(x * x + y * y + z * z)


@njit(error_model="numpy")
def _put(
    out: Singles, at: int, x: float, y: float, z: float, cos: float, sin: float, gain: float
) -> None:
    """Turns a vector about the vertical into the worker's own axes."""
    out[at] = (x * cos + z * sin) * gain
    out[at + 1] = y * gain
    out[at + 2] = (z * cos - x * sin) * gain


@njit(error_model="numpy")
def _middle(left: float, right: float) -> float:
    if math.isnan(left):
        return right
    return left if math.isnan(right) else (left + right) / 2


@njit(error_model="numpy")
def _follow_body(pose: Singles, flat: bool, memory: Doubles) -> None:
    """Updates the body's size, its left-pointing axis, its hips and neck, and how far it moved."""
    measured = standard = 0.0
    for bone in range(len(_BONES)):
        length = _distance(pose, _BONES[bone, 0], _BONES[bone, 1])
        if length > 0:
            sure = min(pose[_BONES[bone, 0], 3], pose[_BONES[bone, 1], 3]) >= SEEN_CONFIDENCE
            weight = 1.0 if sure else 0.05
            measured += weight * length
            standard += weight * _BONE_LENGTHS[bone]
    kept = 1.0 - standard / _SIZE_MEMORY
    memory[_SIZE, 0] = memory[_SIZE, 0] * kept + measured
    memory[_SIZE, 1] = memory[_SIZE, 1] * kept + standard

    for axis in range(3):
        across = 0.5 * memory[_ACROSS, axis]
        for left in (body.LEFT_SHOULDER, body.LEFT_HIP):
            width = pose[left, axis] - pose[left + 1, axis]
            if not math.isnan(width):
                across += width
        # In a flat picture a heading would flip at random whenever the worker is side-on.
        memory[_ACROSS, axis] = (1.0 if axis == 0 else 0.0) if flat else across

        neck = _middle(pose[body.LEFT_SHOULDER, axis], pose[body.RIGHT_SHOULDER, axis])
        root = _middle(pose[body.LEFT_HIP, axis], pose[body.RIGHT_HIP, axis])
        if math.isnan(root):
            root = neck - (_TRUNK_LENGTH * memory[_SIZE, 0] / memory[_SIZE, 1] if axis == 1 else 0)
        memory[_NECK, axis], memory[_ROOT, axis] = neck, root

        # Only joints present in both steps count, so that a hip coming into view is not a jump.
        shift = math.nan
        for left in (body.LEFT_HIP, body.LEFT_SHOULDER):
            if math.isnan(shift):
                shift = _middle(
                    pose[left, axis] - memory[left, axis],
                    pose[left + 1, axis] - memory[left + 1, axis],
                )
        memory[_SHIFT, axis] = shift


@njit(error_model="numpy")
def _follow_unrest(out: Singles, memory: Doubles) -> None:
    for index in range(len(_RESTLESS)):
        at = _POSITIONS + 3 * _RESTLESS[index]
        place, unrest = memory[_RESTING_PLACES + index], memory[_UNRESTS + index]
        if math.isnan(out[at]):
            continue
        square = 0.0
        for axis in range(3):
            place[axis] += (_UNREST_RATE if unrest[1] else 1.0) * (out[at + axis] - place[axis])
            square += (out[at + axis] - place[axis]) ** 2
        unrest[0] += _UNREST_RATE * (math.sqrt(square) - unrest[0])
        unrest[1] = 1.0
        out[_UNREST + index] = unrest[0]


@njit(cache=True, nogil=True, error_model="numpy")
def describe(poses: Singles, fresh: NDArray[np.bool_], memory: Doubles, values: Singles) -> None:
    """Fills `values`, which come as NaN. A missing joint's NaN spreads to whatever needs it."""
    for step in range(len(values)):
        pose, out = poses[step], values[step]
        # A pose network invents legs that it cannot see, and they would pass for a posture.
        for joint in range(body.LEFT_KNEE, JOINT_COUNT):
            if pose[joint, 3] < SEEN_CONFIDENCE:
                pose[joint, 0] = pose[joint, 1] = pose[joint, 2] = math.nan
        if fresh[step]:
            for row in range(len(memory)):
                for axis in range(3):
                    if row != _SIZE:
                        memory[row, axis] = pose[row, axis] if row < JOINT_COUNT else 0.0
        present = deep = 0
        for joint in range(JOINT_COUNT):
            there = not math.isnan(pose[joint, 0])
            present += there
            deep += there and pose[joint, 2] != 0
            out[_SEEN + joint] = there and pose[joint, 3] >= SEEN_CONFIDENCE
        flat = present > 0 and deep == 0
        out[_FLAT] = flat

        old_x, old_z = memory[_ACROSS, 0], memory[_ACROSS, 2]
        _follow_body(pose, flat, memory)
        # A worker known only by their place has no bones to measure.
        gain = memory[_SIZE, 1] / memory[_SIZE, 0] if memory[_SIZE, 0] else 1.0
        width = math.hypot(memory[_ACROSS, 0], memory[_ACROSS, 2])
        cos, sin = memory[_ACROSS, 0] / width, memory[_ACROSS, 2] / width
        if width == 0 and present <= 2:  # Without a heading, travel is told in the site's axes.
            cos, sin = 1.0, 0.0
        root, shift, neck = memory[_ROOT], memory[_SHIFT], memory[_NECK]

        for joint in range(JOINT_COUNT):
            x, y, z = pose[joint, 0] - root[0], pose[joint, 1] - root[1], pose[joint, 2] - root[2]
            _put(out, _POSITIONS + 3 * joint, x, y, z, cos, sin, gain)
            x = pose[joint, 0] - memory[joint, 0] - shift[0]
            y = pose[joint, 1] - memory[joint, 1] - shift[1]
            z = pose[joint, 2] - memory[joint, 2] - shift[2]
            _put(out, _VELOCITIES + 3 * joint, x, y, z, cos, sin, gain / STEP_S)
            for axis in range(3):
                memory[joint, axis] = pose[joint, axis]
        for bone in range(_LIMB_COUNT + 1):
            if bone < _LIMB_COUNT:
                a, b = _BONES[bone, 0], _BONES[bone, 1]
                x, y, z = pose[b, 0] - pose[a, 0], pose[b, 1] - pose[a, 1], pose[b, 2] - pose[a, 2]
            else:
                x, y, z = neck[0] - root[0], neck[1] - root[1], neck[2] - root[2]
            length = math.sqrt(x * x + y * y + z * z)
            _put(out, _DIRECTIONS + 3 * bone, x, y, z, cos, sin, 1 / length)

        _put(out, _TRAVEL, shift[0], shift[1], shift[2], cos, sin, gain / STEP_S)
        out[_TRAVEL + 3] = math.hypot(shift[0], shift[2]) * gain / STEP_S
        turn = math.atan2(old_x * sin - old_z * cos, old_x * cos + old_z * sin)
        out[_TRAVEL + 4] = turn / STEP_S if old_x != 0 or old_z != 0 else 0.0
        for end in range(len(_ENDS)):
            at = _VELOCITIES + 3 * _ENDS[end]
            out[_SPEEDS + end] = math.hypot(math.hypot(out[at], out[at + 1]), out[at + 2])
        # Slow motion keeps its detail, and a tracking glitch cannot swamp everything else.
        for column in range(_VELOCITIES, _DISTANCES):
            out[column] = out[column] / math.sqrt(0.25 + abs(out[column]))
        for pair in range(len(_PAIRS)):
            out[_DISTANCES + pair] = _distance(pose, _PAIRS[pair, 0], _PAIRS[pair, 1]) * gain

        _follow_unrest(out, memory)

        for span in range(len(_DRIFT_RATES)):
            rate, at = _DRIFT_RATES[span], _DRIFT + 5 * span
            place, heading = memory[_PLACES + span], memory[_HEADINGS + span]
            if not math.isnan(shift[0]):
                for axis in range(3):
                    place[axis] = (place[axis] + shift[axis]) * (1 - rate)
            _put(out, at, place[0], place[1], place[2], cos, sin, gain)
            if width > 0:
                pull = rate if heading[1] else 1.0
                heading[0] += pull * (cos - heading[0])
                heading[1] = 1.0
                heading[2] += pull * (sin - heading[2])
                out[at + 3] = heading[0] * cos + heading[2] * sin
                out[at + 4] = heading[0] * sin - heading[2] * cos
