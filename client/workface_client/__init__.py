"""Reads a Workface service: its event stream, through lost links and restarts, and its routes.

    from workface_client import Client

    for event in Client("http://127.0.0.1:8000").events(after=0):
        if event["type"] == "segment":
            print(event["seq"], event["segment"]["activity"])

Answers are plain dictionaries, whose types are in `workface_client.shapes`.
"""

from workface_client.client import Client
from workface_client.connection import Refused, Unavailable

__all__ = ["Client", "Refused", "Unavailable"]
