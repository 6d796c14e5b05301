"""Labelled photographs of real people, each a crop with the person's box."""

import csv
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Photo:
    path: Path
    appearance: str
    box_px: NDArray[np.float32]

    def image(self) -> NDArray[np.uint8]:
        return np.asarray(cv2.imread(self.path, cv2.IMREAD_COLOR_RGB), np.uint8)


def read_photos(folder: Path) -> list[Photo]:
    """`folder` holds `labels.csv` and `crops/`. Reading counts as resting."""
    return [
        Photo(
            folder / "crops" / row["file"],
            row["label"].replace("reading", "resting"),
            np.array([row[side] for side in ("left", "top", "right", "bottom")], np.float32),
        )
        for row in csv.DictReader((folder / "labels.csv").read_text().splitlines())
    ]
