"""Logs on standard error: plain text for a person, JSON lines for a collector."""

import json
import logging
import sys
from datetime import UTC, datetime

from service.domain.events import format_time
from service.domain.service_settings import LogSettings


class _Formatter(logging.Formatter):
    def __init__(self, *, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        message, source = super().format(record), getattr(record, "source", None)
        if not self._as_json:
            return (
                f"{self.formatTime(record, '%H:%M:%S')} {f'{source}: ' if source else ''}{message}"
            )
        entry = {
            "time": format_time(datetime.fromtimestamp(record.created, UTC)),
            "level": record.levelname.lower(),
            "logger": record.name,
            "source": source,
            "message": message,
        }
        return json.dumps(entry)


def start_logging(settings: LogSettings) -> None:
    handler = logging.StreamHandler()
    chosen = settings.format or ("text" if sys.stderr.isatty() else "json")
    handler.setFormatter(_Formatter(as_json=chosen == "json"))
    # Libraries stay at warnings: below that, the WebSocket library logs headers, tokens and all.
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    logging.getLogger("service").setLevel(settings.level.upper())
    # uvicorn says this of every WebSocket that is refused with a reason.
    logging.getLogger("uvicorn.error").addFilter(
        lambda record: "without completing handshake" not in record.getMessage()
    )
