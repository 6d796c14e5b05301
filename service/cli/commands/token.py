from typing import Annotated, Literal

from typer import Argument, Option

from service.cli.options import DataDir, SiteFile


def token(
    role: Annotated[
        Literal["viewer", "admin"], Argument(help="Viewers read; admins also teach and set up.")
    ] = "viewer",
    renew: Annotated[
        bool, Option("--renew", help="Replace it, which logs out everyone who used it.")
    ] = False,
    data_dir: DataDir = None,
    config: SiteFile = None,
) -> None:
    """Print a token, which a service bound beyond loopback asks for."""
    from capture.errors import InputError
    from service.api.tokens import Tokens
    from service.config import load_site

    folder = data_dir or load_site(config).data_dir
    if not folder.is_dir():
        raise InputError(f"{folder} does not exist. Give the service's folder with --data-dir.")
    tokens = Tokens(folder)
    if renew:
        tokens.renew(role)
    print(tokens.token(role))
