"""The `workface backup` command."""

from pathlib import Path
from typing import Annotated

from typer import Option

from service.cli.options import DataDir, SiteFile


def backup(
    output: Annotated[Path, Option("--output", "-o", help="A new folder for the copy.")],
    data_dir: DataDir = None,
    config: SiteFile = None,
) -> None:
    """Copy the data folder, even while the service runs. The copy works as a --data-dir.

    It holds the store as of one instant, and the site file and model in use wherever they lie, but
    no tokens or keys. To restore, stop the service and serve the copy. It has a new store_id, and
    the version of the original.

    A backup that exists is whole, and the next one removes what a killed one left.
    """
    from service.domain.site_file import load_site
    from service.runtime.study.backup import copy_analysis
    from service.store import Store
    from service.store.backup import back_up

    with Store(data_dir or load_site(config).data_dir, for_reading=True) as store:
        back_up(store, output, config, copy_analysis)
    print(output)
