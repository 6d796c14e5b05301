"""The `workface hub` command."""

from service.cli.options import DataDir, Host, Port, SiteFile


def hub(
    config: SiteFile = None,
    host: Host = None,
    port: Port = None,
    data_dir: DataDir = None,
) -> None:
    """Collect the events of many boxes, and serve the API and dashboard for all of them."""
    from service.cli.startup.hub import run_hub
    from service.domain.site_file import load_site, with_saved_site

    site = load_site(config)
    run_hub(
        with_saved_site(site, data_dir or site.data_dir), host=host, port=port, data_dir=data_dir
    )
