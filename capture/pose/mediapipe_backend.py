"""The second back end: the `mediapipe` package's PoseLandmarker."""

import io
import sys
import zipfile
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from capture.errors import InputError
from capture.networks.litert_graph import pack, unpack
from capture.networks.weights import BUNDLE_MEMBERS, Weights
from capture.pose.landmarks import LANDMARK_COUNT, Images, Landmarks, Region, image_for_each
from capture.pose.regions import crop, region_around, rotation, to_image, whole_image

try:
    import mediapipe
    from mediapipe.tasks.metadata import metadata_schema_py_generated as metadata
    from mediapipe.tasks.python import BaseOptions, vision
except ImportError as error:
    raise InputError(
        'pose.backend = "mediapipe" needs the mediapipe extra. In the checkout, run '
        f"`uv pip install --python {sys.executable} '.[mediapipe]'`, or remove the setting."
    ) from error

CROP_SIDE = 512
# In a tighter crop the detector underestimates the body, and the legs come out short.
CROP_ROOM = 1.6
SHOULDERS, HIPS = [11, 12], [23, 24]
METADATA_NAME = b"TFLITE_METADATA"


class PoseLandmarker:
    """MediaPipe's whole pipeline, which chooses its own regions."""

    def __init__(self, weights: Weights, *, people: int, video: bool) -> None:
        options = vision.PoseLandmarkerOptions(
            base_options=BaseOptions(model_asset_buffer=task_bundle(weights)),
            running_mode=vision.RunningMode.VIDEO if video else vision.RunningMode.IMAGE,
            num_poses=people,
        )
        self._landmarker = vision.PoseLandmarker.create_from_options(options)

    def find(self, image: NDArray[np.uint8], t: float | None = None) -> list[Landmarks]:
        """Everyone in the image. Video mode needs `t`, in seconds."""
        wrapped = mediapipe.Image(mediapipe.ImageFormat.SRGB, np.ascontiguousarray(image))
        if t is None:
            result = self._landmarker.detect(wrapped)
        else:
            result = self._landmarker.detect_for_video(wrapped, round(t * 1000))
        height, width = image.shape[:2]
        return [
            _landmarks(
                _coordinates(points) * np.array([width, height, width], np.float32),
                _coordinates(world),
                np.array([point.visibility for point in points], np.float32),
            )
            for points, world in zip(
                result.pose_landmarks, result.pose_world_landmarks, strict=True
            )
        ]

    def close(self) -> None:
        self._landmarker.close()


class MediaPipeBackend:
    """PoseLandmarker cannot be given a region, so it is shown a crop and must find a head there."""

    def __init__(self, weights: Weights) -> None:
        self._landmarker = PoseLandmarker(weights, people=6, video=False)

    def detect(self, image: NDArray[np.uint8], within: Region | None = None) -> list[Region]:
        return [body.next_region for body in self._find(image, within or whole_image(image))]

    def estimate(self, images: Images, regions: Sequence[Region]) -> list[Landmarks]:
        return list(map(self._nearest, image_for_each(images, len(regions)), regions))

    def close(self) -> None:
        self._landmarker.close()

    def _nearest(self, image: NDArray[np.uint8], region: Region) -> Landmarks:
        def distance(body: Landmarks) -> float:
            return float(np.hypot(body.next_region.x - region.x, body.next_region.y - region.y))

        nowhere = np.zeros((LANDMARK_COUNT, 3), np.float32)
        nobody = Landmarks(nowhere, nowhere, nowhere[:, 0], nowhere[:, 0], 0.0, region)
        bodies = self._find(image, replace(region, size=region.size * CROP_ROOM))
        return min(bodies, key=distance, default=nobody)

    def _find(self, image: NDArray[np.uint8], region: Region) -> list[Landmarks]:
        bodies = []
        for body in self._landmarker.find(crop(image, region, CROP_SIDE, cv2.BORDER_CONSTANT)):
            pixels, world = body.pixels * np.float32(region.size / CROP_SIDE), body.world.copy()
            pixels[:, :2] = to_image(body.pixels[:, :2] / CROP_SIDE, region)
            world[:, :2] = world[:, :2] @ rotation(region)
            bodies.append(_landmarks(pixels, world, body.visibility))
        return bodies


def task_bundle(weights: Weights) -> bytes:
    networks = (
        _with_normalisation(weights.detector, mean=127.5, deviation=127.5),
        _with_normalisation(weights.landmarks, mean=0.0, deviation=255.0),
    )
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as bundle:
        for name, network in zip(BUNDLE_MEMBERS, networks, strict=True):
            bundle.writestr(name, network)
    return content.getvalue()


def _coordinates(points: Sequence[Any]) -> NDArray[np.float32]:
    return np.array([(point.x, point.y, point.z) for point in points], np.float32)


def _landmarks(
    pixels: NDArray[np.float32], world: NDArray[np.float32], visibility: NDArray[np.float32]
) -> Landmarks:
    """PoseLandmarker keeps its regions and heat map to itself, so both are stood in for."""
    hips = pixels[HIPS, :2].mean(axis=0)
    spine = pixels[SHOULDERS, :2].mean(axis=0) - hips
    reach = 1.1 * np.linalg.norm(pixels[:, :2] - hips, axis=1).max()
    above_head = hips + spine * (reach / max(float(np.linalg.norm(spine)), 1e-6))
    return Landmarks(pixels, world, visibility, visibility, 1.0, region_around(hips, above_head))


def _with_normalisation(network: bytes, mean: float, deviation: float) -> bytes:
    from ai_edge_litert import schema_py_generated as schema

    model = unpack(network)
    unit = metadata.ProcessUnitT()
    unit.optionsType = metadata.ProcessUnitOptions.NormalizationOptions
    unit.options = metadata.NormalizationOptionsT()
    unit.options.mean, unit.options.std = [mean], [deviation]
    image = metadata.TensorMetadataT()
    image.processUnits = [unit]
    graph = metadata.SubGraphMetadataT()
    graph.inputTensorMetadata = [image]
    description = metadata.ModelMetadataT()
    description.subgraphMetadata = [graph]

    buffer = schema.BufferT()
    buffer.data = np.frombuffer(pack(description, b"M001"), np.uint8)
    entry = schema.MetadataT()
    entry.name, entry.buffer = METADATA_NAME, len(model.buffers)
    model.buffers.append(buffer)
    model.metadata = [*(old for old in model.metadata or () if old.name != METADATA_NAME), entry]
    return pack(model)
