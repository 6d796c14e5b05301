from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from service.cli.store_options import SiteFile


def serve(
    source: Annotated[
        str | None,
        Argument(
            help="realsense[:SERIAL], webcam[:N], an rtsp:// address, a recording, a track file "
            "or a camera's name. By default the site file's cameras, or else the one RealSense."
        ),
    ] = None,
    config: SiteFile = None,
    model: Annotated[Path | None, Option(help="A model from `workface train`.")] = None,
    host: Annotated[
        str | None, Option(help="127.0.0.1 by default. Beyond it, tokens and TLS are on.")
    ] = None,
    port: Annotated[int | None, Option(help="8000 by default; 0 takes a free one.")] = None,
    data_dir: Annotated[
        Path | None, Option(help="The store's folder. Without it, a replay keeps nothing.")
    ] = None,
    speed: Annotated[float, Option(help="A replay's pace, times real time; 0 is unpaced.")] = 1.0,
    loop: Annotated[bool, Option("--loop", help="Play the recording over and over.")] = False,
) -> None:
    """Publish activity segments, live or from a recording, with a dashboard."""
    from service.config import load_site
    from service.supervision.run import run_service

    run_service(
        load_site(config),
        source=source,
        model=model,
        host=host,
        port=port,
        data_dir=data_dir,
        speed=speed,
        loop=loop,
    )
