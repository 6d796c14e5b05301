"""Opens the server's socket before the slow imports, so that a taken port is refused at once."""

import contextlib
import ipaddress
import signal
import socket
import sys
from collections.abc import Iterator

from capture.errors import InputError
from service.domain.site import Site


@contextlib.contextmanager
def listening(
    site: Site, host: str | None, port: int | None
) -> Iterator[tuple[socket.socket, contextlib.ExitStack]]:
    """Give the server's socket, and a stack that is unwound on Ctrl-C or SIGTERM too."""
    _allow_many_connections()
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt), contextlib.ExitStack() as cleanup:
        listener = _listen(host or site.server.host, site.server.port if port is None else port)
        yield cleanup.enter_context(listener), cleanup


def is_exposed(listener: socket.socket) -> bool:
    return not ipaddress.ip_address(listener.getsockname()[0]).is_loopback


def _listen(host: str, port: int) -> socket.socket:
    try:
        # IPv4 sorts first, so that `localhost` is reached by 127.0.0.1 as well.
        family, _, _, _, address = min(socket.getaddrinfo(host, None, type=socket.SOCK_STREAM))
        listener = socket.create_server(
            (address[0], port), family=family, backlog=2048, dualstack_ipv6=host == "::"
        )
    except (OSError, OverflowError, ValueError) as error:
        cause = getattr(error, "strerror", None) or str(error)
        remedy = (
            "Stop the program that uses it, or choose another with --port."
            if "in use" in cause
            else "Give --host an address of this machine, and --port a number from 1024 to 65535."
        )
        raise InputError(
            f"Cannot listen on {host} port {port}: {cause.partition(' (')[0]}. {remedy}"
        ) from None
    # Connections inherit it. Without it a small event can wait 40 ms for the one before.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _allow_many_connections() -> None:
    """Raise the limit on open files, since the usual 1024 is too few for the subscribers."""
    if sys.platform == "win32":
        return
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 1 << 17 if hard == resource.RLIM_INFINITY else min(hard, 1 << 17)
    with contextlib.suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
