"""A frame in grey at ever smaller sizes, made once for all who follow motion in it."""

import cv2
import numpy as np
from numpy.typing import NDArray

Grey = NDArray[np.uint8]


class Pyramid:
    def __init__(self, color: NDArray[np.uint8]) -> None:
        self.size = color.shape[1::-1]
        # By number, so that two threads which make the same level at once do no harm.
        self._levels: dict[int, Grey] = {0: np.asarray(cv2.cvtColor(color, cv2.COLOR_RGB2GRAY))}

    def level(self, shrink: float) -> tuple[Grey, int]:
        """Return the smallest level that is shrunk by no more than this, and by how much it is."""
        levels, number = self._levels, 0
        while 2 << number <= shrink and min(levels[number].shape) > 1:
            if (number := number + 1) not in levels:
                rows, columns = (side // 2 for side in levels[number - 1].shape)
                even = levels[number - 1][: 2 * rows, : 2 * columns]
                half = cv2.resize(even, (columns, rows), interpolation=cv2.INTER_AREA)
                levels[number] = np.asarray(half)
        return levels[number], 1 << number

    def window(self, to_picture: NDArray[np.float64], shape: tuple[int, ...]) -> Grey:
        """Cut out a window whose pixels the homography `to_picture` places in the frame."""
        # A level that is a little too small blurs, and one that is too large would alias.
        grey, shrink = self.level(1.4 * float(np.hypot(*to_picture[:2, 0]) / abs(to_picture[2, 2])))
        corner = (1 - shrink) / 2
        to_level = np.array([[1, 0, corner], [0, 1, corner], [0, 0, shrink]]) @ to_picture
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        window = cv2.warpPerspective(grey, to_level, shape[::-1], None, flags, cv2.BORDER_REPLICATE)
        return np.asarray(window)
