"""The default back end: our own loop over the two networks, a region to a thread."""

import struct
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from queue import LifoQueue

import cv2
import numpy as np
from numpy.typing import NDArray

from capture.cores import usable_cores
from capture.errors import InputError
from capture.networks.litert import DAMAGED
from capture.networks.litert_graph import streamlined
from capture.networks.weights import Weights
from capture.pose.detector import Detector
from capture.pose.landmarker import Landmarker
from capture.pose.landmarks import Images, Landmarks, Region, image_for_each
from capture.pose.regions import whole_image

# Each thread holds a copy of the network, and a crew gives few more regions than this at once.
MAX_DEFAULT_THREADS = 6


class LiteRTBackend:
    def __init__(self, weights: Weights, threads: int | None = None) -> None:
        # OpenCV's own pool spins between such small jobs, which costs more than it saves.
        cv2.setNumThreads(0)
        self._threads = threads or min(usable_cores(), MAX_DEFAULT_THREADS)
        self._detector = Detector(weights.detector)
        try:
            content = streamlined(weights.landmarks)
        except (struct.error, TypeError, ValueError, IndexError) as error:
            raise InputError(DAMAGED) from error
        # Last in, first out, so that no more copies are ever run than are needed at once.
        self._idle: LifoQueue[Landmarker] = LifoQueue()
        for _ in range(self._threads):
            self._idle.put(Landmarker(content))
        self._pool = ThreadPoolExecutor(self._threads, thread_name_prefix="pose")

    def detect(self, image: NDArray[np.uint8], within: Region | None = None) -> list[Region]:
        return self._detector.detect(image, within or whole_image(image))

    def estimate(self, images: Images, regions: Sequence[Region]) -> list[Landmarks]:
        def estimate_one(image: NDArray[np.uint8], region: Region) -> Landmarks:
            landmarker = self._idle.get()
            try:
                return landmarker.estimate(image, region)
            finally:
                self._idle.put(landmarker)

        each = image_for_each(images, len(regions))
        if min(len(regions), self._threads) <= 1:
            return list(map(estimate_one, each, regions))
        return list(self._pool.map(estimate_one, each, regions))

    def close(self) -> None:
        self._pool.shutdown()
