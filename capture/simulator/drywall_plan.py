"""The floor plan of the drywall job, apart from its scene so that it is cheap to import."""

from capture.settings import CameraSettings, FloorPoint, Station, Zone
from capture.simulator.props import PALLET_HEIGHT_M

# Where the hanger stands at each place.
WALL, STACK, BENCH, STORE = (-1.9, 4.3), (0.2, 4.45), (-1.0, 6.0), (0.5, 6.1)
BOARDS = (0.45, 3.5)


def _square(centre: FloorPoint, half_width: float, half_depth: float) -> tuple[FloorPoint, ...]:
    signs = ((-1, -1), (1, -1), (1, 1), (-1, 1))
    return tuple((centre[0] + x * half_width, centre[1] + z * half_depth) for x, z in signs)


CAMERA_SETTINGS = CameraSettings(
    source="demo",
    zones=(
        Zone(name="wall", polygon=_square(WALL, 0.8, 0.8)),
        Zone(name="stack", polygon=_square((0.2, 4.2), 0.8, 0.9)),
        Zone(name="bench", polygon=_square((-1.2, 6.0), 0.8, 0.75)),
        Zone(name="store", polygon=_square(STORE, 0.7, 0.75)),
        Zone(name="cutting", polygon=_square((2.4, 4.0), 0.75, 0.6)),
    ),
    stations=(
        Station(name="boards", polygon=_square(BOARDS, 0.5, 0.35), empty_height_m=PALLET_HEIGHT_M),
    ),
)
