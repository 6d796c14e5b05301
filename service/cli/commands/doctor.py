"""The `workface doctor` command."""

from typing import Annotated

from typer import Argument, Exit

from service.cli.options import DataDir, Fps, SiteFile, Start


def doctor(
    source: Annotated[
        str | None, Argument(help="As for serve. By default the site's cameras, or realsense.")
    ] = None,
    config: SiteFile = None,
    data_dir: DataDir = None,
    start: Start = None,
    fps: Fps = None,
) -> None:
    """Check the cameras, USB, permissions, weights and achievable rate. Stop the service first.

    It also tries the data folder and the model, and runs each camera for a few seconds through the
    real pipeline, with its zones. Any FAIL gives exit code 1.
    """
    from service.domain.site_file import load_site, with_saved_site
    from service.runtime.diagnosis import diagnose
    from service.runtime.timing import with_timing

    site = load_site(config)
    data_dir = data_dir or site.data_dir
    site = with_saved_site(site, data_dir)
    cameras = with_timing(site.cameras_for(source), site.time_zone, start, fps)
    failed = False
    for finding in diagnose(site, cameras, data_dir):
        print(f"{finding.verdict:5} {finding.subject}: {finding.text}", flush=True)
        failed |= finding.verdict == "FAIL"
    raise Exit(int(failed))
