"""A simulated scene as a `FrameSource`."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count

from capture.simulator.scene import Scene
from capture.sources.frames import Frame, SourceInfo


class SceneSource:
    """Draws each frame when it is asked for, and hands on pixels only: the truth stays here."""

    dropped = 0

    def __init__(self, scene: Scene, loop: bool = False) -> None:
        self._scene, self._loop = scene, loop
        self.info = SourceInfo(
            live=False,
            has_depth=scene.camera.has_depth,
            duration_s=None if loop else scene.duration_s,
            simulated=True,
            fps=scene.camera.fps,
        )

    def __iter__(self) -> Iterator[Frame]:
        scene = self._scene
        for number in count() if self._loop else range(scene.frame_count):
            t = number / scene.camera.fps
            yield replace(scene.render(t % scene.duration_s)[0], t=t)

    def close(self) -> None:
        pass
