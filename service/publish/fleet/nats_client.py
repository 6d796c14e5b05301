"""The NATS client, or one message that says how to get it."""

from capture.errors import InputError

try:
    from nats import errors
    from nats.aio.client import Client
    from nats.aio.msg import Msg
    from nats.js import api
    from nats.js import errors as jetstream_errors
except ImportError:
    raise InputError(
        "Boxes and the hub need the nats extra. In Workface's folder, run: pip install '.[nats]'"
    ) from None

__all__ = ["Client", "Msg", "api", "errors", "jetstream_errors"]
