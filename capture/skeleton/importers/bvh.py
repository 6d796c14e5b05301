"""Reads Biovision motion capture: a tree of joints, then each frame's rotations in degrees."""

import re
from dataclasses import dataclass, field

import numpy as np

from capture.skeleton.importers.keypoints import Array
from capture.skeleton.importers.skeletons import body_direction, find_joint, skeleton_track
from capture.skeleton.tracks import Track

_HELPER_BONE = re.compile("twist|roll", re.IGNORECASE)


@dataclass(slots=True)
class _Node:
    name: str
    parent: int | None
    offset: Array = field(default_factory=lambda: np.zeros(3))
    channels: dict[str, int] = field(default_factory=dict)
    """Each channel's column, in the order in which rotations apply."""


def read_bvh(text: str, fps: float | None) -> list[Track]:
    parts = re.search(r"MOTION\s+Frames:\s*(\d+)\s+Frame\s+Time:\s*(\S+)", text, re.IGNORECASE)
    if parts is None:
        raise ValueError("it has no MOTION section")
    nodes = _hierarchy(text[: parts.start()])
    frames, width = int(parts[1]), sum(len(node.channels) for node in nodes)
    values = np.array(text[parts.end() :].split(), float)
    if len(values) < frames * width:
        raise ValueError(f"it is cut short: {len(values) // width} of {frames} frames are there")
    if len(values) % width:
        raise ValueError(f"its frames do not each hold the {width} channels that it declares")
    motion = values.reshape(-1, width)
    joints = _our_joints(nodes, _positions(nodes, motion))
    at_rest = _our_joints(nodes, _positions(nodes, None))
    # The format has y up, but Blender and some suits write z up.
    if body_direction(at_rest)[2] > 0.7 and body_direction(joints)[2] > 0.5:
        joints = joints[..., [0, 2, 1]] * (1, 1, -1)
    t = np.arange(len(motion), dtype=np.float64) * (1 / fps if fps else float(parts[2]))
    return [skeleton_track(t, joints, np.ones(joints.shape[:2]), level=False)]


def _hierarchy(text: str) -> list[_Node]:
    nodes: list[_Node] = []
    open_nodes: list[int] = []
    column = 0
    for line in re.sub(r"([{}])", r"\n\1\n", text).splitlines():
        keyword, *rest = line.split() or [""]
        match keyword.upper():
            case "ROOT" | "JOINT" | "END":
                nodes.append(_Node(" ".join(rest), open_nodes[-1] if open_nodes else None))
            case "{":
                open_nodes.append(len(nodes) - 1)
            case "}":
                open_nodes.pop()
            case "OFFSET":
                nodes[-1].offset = np.array(rest, float).reshape(3)
            case "CHANNELS":
                nodes[-1].channels = {x.upper(): at for at, x in enumerate(rest[1:], column)}
                column += len(rest) - 1
    if not column or sum(node.parent is None for node in nodes) != 1:
        raise ValueError("it must have one ROOT, with channels")
    return nodes


def _positions(nodes: list[_Node], motion: Array | None) -> list[Array]:
    """Forward kinematics: `[T, 3]` for each node. With no motion, the pose at rest."""
    from scipy.spatial.transform import Rotation

    frames = 1 if motion is None else len(motion)
    places: list[Array] = []
    turns: list[Array] = []
    for node in nodes:
        shift, turn = np.tile(node.offset, (frames, 1)), np.eye(3)
        for channel, column in node.channels.items():
            if motion is not None and channel.endswith("POSITION"):
                shift[:, "XYZ".index(channel[0])] = motion[:, column]
            elif motion is not None:
                angles = motion[:, [column]]
                turn = turn @ Rotation.from_euler(channel[0], angles, degrees=True).as_matrix()
        if node.parent is not None:
            shift = places[node.parent] + (turns[node.parent] @ shift[..., None])[..., 0]
            turn = turns[node.parent] @ turn
        places.append(shift)
        turns.append(turn)
    return places


def _our_joints(nodes: list[_Node], places: list[Array]) -> Array:
    """Rigs disagree on what a shoulder or a leg is, so limbs are walked up from their ends."""
    names = [node.name for node in nodes]

    def above(index: int) -> int:
        parent = nodes[index].parent
        if parent is None:
            raise ValueError("its arms and legs do not have two bones each")
        skipped = _HELPER_BONE.search(names[parent]) or not nodes[index].offset.any()
        return above(parent) if skipped else parent

    def limbs(*ends: str) -> list[int]:
        outer = [x for side in ("left", "right") if (x := find_joint(names, side, *ends))]
        if len(outer) < 2:
            raise ValueError(f"it has no joints named like Left{ends[1].title()} and its pair")
        middle = list(map(above, outer))
        return [*map(above, middle), *middle, *outer]

    body = [places[index] for index in (*limbs("wrist", "hand"), *limbs("ankle", "foot"))]
    head = np.full_like(body[0], np.nan)
    if (skull := find_joint(names, "", "head")) is not None:
        # The joint is at the base of the skull, and what hangs from it at the crown.
        tips = [index for index, node in enumerate(nodes) if node.parent == skull]
        head = (places[skull] + places[tips[0] if tips else skull]) / 2
    return np.stack([head, *body], axis=1)
