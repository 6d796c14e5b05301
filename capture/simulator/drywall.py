"""A drywall job: one worker hangs boards from a stack, one cuts, and one tapes."""

from math import inf

from capture.settings import CameraSettings
from capture.simulator import props
from capture.simulator.body import HATS, SHIRTS, SKINS, TROUSERS, VESTS, Body
from capture.simulator.camera import Camera
from capture.simulator.drywall_plan import BENCH, BOARDS, CAMERA_SETTINGS, STACK, STORE, WALL
from capture.simulator.props import Box
from capture.simulator.scene import Scene
from capture.simulator.script import Script

CAMERA = Camera(height_m=2.3, tilt_deg=16, roll_deg=1.5, fps=15)

HANGER = Body(1.8, shirt=SHIRTS[0], trousers=TROUSERS[2], long_sleeves=False)
CUTTER = Body(1.68, 1.05, skin=SKINS[3], shirt=SHIRTS[1], vest=VESTS[1], hat=HATS[1])
TAPER = Body(1.75, skin=SKINS[2], shirt=SHIRTS[2], trousers=TROUSERS[3], vest=None, hat=HATS[2])

BUNDLE_M = 0.1
"""How much lower the stack is for each board taken."""


def drywall_job() -> Scene:
    """Three boards, with screws fetched during the second, and a fourth from the store.

    Everyone ends as they began, so the scene can loop.
    """
    hanger = Script(HANGER, WALL, 90, seed=1)
    taken_s = []
    for board in range(3):
        taken_s.append(_take_board(hanger))
        _fix_board(hanger)
        if board == 1:
            hanger.walk_to(BENCH, facing_deg=270, speed=1.0).pick_up("box", 0.95)
            hanger.walk_to(WALL, facing_deg=245, speed=0.9).work("tool_work", 5, "hammer", "stand")
    _take_board_from_store(hanger)
    _fix_board(hanger)
    hanger.walk_to((WALL[0] + 0.9, WALL[1] + 0.5), WALL, facing_deg=90, speed=0.9)
    end_s = hanger.t + 2

    cutting, offcuts = (2.3, 4.3), (2.9, 5.5)
    cutter = Script(CUTTER, cutting, 195, seed=2)
    while cutter.t < end_s - 45:
        cutter.work("tool_work", 13, "saw", "lean").idle(6).work("tool_work", 8, "plane", "lean")
        cutter.pick_up("box", 0.9).walk_to(offcuts, facing_deg=110, speed=0.8).put_down()
        cutter.walk_to(cutting, facing_deg=195, speed=0.9)

    near, far = (1.55, 4.9), (2.1, 6.3)
    taper = Script(TAPER, near, 150, seed=3)
    while taper.t < end_s - 45:
        taper.work("overhead_work", 11, "trowel").idle(5).walk_to(far, facing_deg=140, speed=0.9)
        taper.work("low_work", 11, "trowel", "squat").walk_to(near, facing_deg=150, speed=0.9)

    cutter.work("tool_work", end_s - cutter.t - 9, "sander", "lean")
    taper.work("overhead_work", end_s - taper.t - 7, "roller")
    crew = [script.wait_until(end_s).motion() for script in (hanger, cutter, taper)]
    return Scene(crew, CAMERA, _site(len(taken_s), taken_s))


def detour_scene(stack_empty: bool, seed: int = 0) -> tuple[Scene, CameraSettings]:
    """One normal board, then one from the store; the motion is the same for either stack."""
    hanger = Script(HANGER, WALL, 90, seed).idle(1.5)
    taken_s = [_take_board(hanger)]
    _fix_board(hanger)
    _take_board_from_store(hanger)
    _fix_board(hanger)
    site = _site(1 if stack_empty else 4, taken_s)
    return Scene([hanger.idle(2).motion()], CAMERA, site, seed), CAMERA_SETTINGS


def _take_board(hanger: Script) -> float:
    hanger.walk_to(STACK, facing_deg=150, speed=1.0).pick_up("panel", 0.45)
    return hanger.handled_s[-1]


def _take_board_from_store(hanger: Script) -> None:
    hanger.walk_to(STACK, facing_deg=150, speed=1.0).idle(1.5)
    hanger.walk_to(STORE, facing_deg=110, speed=1.0).pick_up("panel", 0.55)


def _fix_board(hanger: Script) -> None:
    hanger.walk_to(WALL, facing_deg=245, speed=0.8)
    hanger.work("overhead_work", 4.5, "drill").work("tool_work", 4.5, "hammer", "stand")


def _site(boards: int, taken_s: list[float]) -> list[Box]:
    heights = [(t, (boards - gone) * BUNDLE_M) for gone, t in enumerate([-inf, *taken_s])]
    studs = [Box((0, 1.35, z), (0.08, 2.7, 0.04), props.STEEL) for z in (-0.6, 0, 0.6, 1.2)]
    return [
        *props.room(3),
        *props.placed(studs, (-2.7, 4.3)),
        *props.board((-2.75, 5.2), 90),
        *props.pallet(BOARDS),
        *props.stack(BOARDS, heights, size=(1.1, 0.75)),
        *props.bench((-1.95, 6.1), 90, size=(1.0, 0.6)),
        *props.stack((1.3, 6.9), [(-inf, 0.5)], base_m=0),
        *props.bench((2.2, 3.6), 10, 0.8, (1.0, 0.5)),
        *props.ladder((-3.2, 7.2), 20),
    ]
