"""The `workface serve` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from service.cli.options import Fps, Host, ModelFile, Port, SiteFile, Start


def serve(
    source: Annotated[
        str | None,
        Argument(
            help="realsense[:SERIAL], webcam[:N], an rtsp:// address, a recording, a track file "
            "or a camera's name. By default the site file's cameras, or else the one RealSense."
        ),
    ] = None,
    config: SiteFile = None,
    model: ModelFile = None,
    host: Host = None,
    port: Port = None,
    data_dir: Annotated[
        Path | None,
        Option(metavar="DIR", help="The store's folder. Without it, a replay keeps nothing."),
    ] = None,
    speed: Annotated[float, Option(help="A replay's pace, times real time; 0 is unpaced.")] = 1.0,
    loop: Annotated[bool, Option("--loop", help="Play the recording over and over.")] = False,
    start: Start = None,
    fps: Fps = None,
) -> None:
    """Publish activity segments, live or from a recording, with a dashboard.

    A replay goes on serving when its recording ends. With --loop, each pass has new workers.

    In a data folder a recording is known by its content, so a renamed copy adds nothing, and one
    that was interrupted carries on. If its zones or pose settings have changed since, or another
    recording of its name was served, whoever is in view at that point gets a new number.
    """
    from service.cli.startup.serve import run_service
    from service.domain.site_file import load_site

    run_service(
        load_site(config),
        source=source,
        model=model,
        host=host,
        port=port,
        data_dir=data_dir,
        speed=speed,
        loop=loop,
        start=start,
        fps=fps,
    )
