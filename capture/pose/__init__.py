"""BlazePose landmarks for regions of an image."""

from typing import TYPE_CHECKING

from capture.settings import PoseSettings

if TYPE_CHECKING:
    from capture.pose.landmarks import PoseBackend


def open_backend(settings: PoseSettings) -> "PoseBackend":
    from capture.networks.weights import load_weights

    weights = load_weights(settings.weights)
    if settings.backend == "mediapipe":
        from capture.pose.mediapipe_backend import MediaPipeBackend

        return MediaPipeBackend(weights)
    from capture.pose.litert_backend import LiteRTBackend

    return LiteRTBackend(weights, settings.threads)
