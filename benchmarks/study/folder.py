"""Fills a folder with a synthetic study."""

import os
from dataclasses import replace
from itertools import islice

import cv2
import numpy as np

from benchmarks.page import DATA
from harness.recordings import opened
from harness.studies import add_analysed, standing_at
from service.runtime.study.chunks import PICTURE_PX, PictureFile, pictures_path

VISIT_S = 600


def fill(folder, hours):
    """Return the megabytes of tracks and of pictures for each hour."""
    visits = [standing_at(lambda t, x=x: x, VISIT_S - 5, n) for n, x in enumerate((0.2, 0.5, 0.8))]
    starts = range(0, round(hours * 3600), VISIT_S)
    crew = [replace(visit, t=visit.t + start) for start in starts for visit in visits]
    blank = np.zeros((2, 2, 3), np.uint8)
    add_analysed(folder, "day.mp4", round(hours * 3600), crew, picture=lambda _: blank)
    real = folder / ".workface" / "real"
    pictures = PictureFile(real)
    with opened(DATA / "recordings" / "six_visitors.mp4") as frames:
        for frame in islice(frames, 80, 180):
            pictures.add(cv2.resize(frame.color, (PICTURE_PX, PICTURE_PX * 9 // 16)))
    pictures.close()
    for path in folder.glob(".workface/*/*.avi"):
        path.unlink()
        os.link(pictures_path(real), path)
    tracks = sum(path.stat().st_size for path in folder.glob(".workface/*/*.npz"))
    return tracks / hours / 1e6, pictures_path(real).stat().st_size * 360 / 1e6
