from typing import Annotated

from typer import Option

from service.cli.store_options import DataDir, SiteFile


def hub(
    config: SiteFile = None,
    host: Annotated[
        str | None, Option(help="127.0.0.1 by default. Beyond it, tokens and TLS are on.")
    ] = None,
    port: Annotated[int | None, Option(help="8000 by default; 0 takes a free one.")] = None,
    data_dir: DataDir = None,
) -> None:
    """Collect the events of many boxes, and serve the API and dashboard for all of them."""
    from service.config import load_site, with_saved_site
    from service.fleet.hub_service import run_hub

    site = load_site(config)
    run_hub(
        with_saved_site(site, data_dir or site.data_dir), host=host, port=port, data_dir=data_dir
    )
