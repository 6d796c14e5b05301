from typing import Annotated

from typer import Argument, Exit

from service.cli.options import DataDir, SiteFile


def doctor(
    source: Annotated[
        str | None, Argument(help="As for serve. By default the site's cameras, or realsense.")
    ] = None,
    config: SiteFile = None,
    data_dir: DataDir = None,
) -> None:
    """Check the cameras, USB, permissions, weights and achievable rate. Stop the service first."""
    from service.domain.site_file import load_site, with_saved_site
    from service.runtime.diagnosis import diagnose

    site = load_site(config)
    data_dir = data_dir or site.data_dir
    site = with_saved_site(site, data_dir)
    failed = False
    for finding in diagnose(site, site.cameras_for(source), data_dir):
        print(f"{finding.verdict:5} {finding.subject}: {finding.text}", flush=True)
        failed |= finding.verdict == "FAIL"
    raise Exit(int(failed))
