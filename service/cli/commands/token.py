"""The `workface token` command."""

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
    from service.domain.site_file import load_site
    from service.store.database import FILE_NAME
    from service.web.api.tokens import Tokens

    folder = data_dir or load_site(config).data_dir
    # Renewing in the wrong folder would succeed, and leave a leaked token good.
    if not ((folder / f"{role}.token").exists() or (not renew and (folder / FILE_NAME).exists())):
        raise InputError(
            f"{folder} holds no {role} token. Give the service's folder with --data-dir."
        )
    tokens = Tokens(folder)
    if renew:
        tokens.renew(role)
    print(tokens.token(role))
