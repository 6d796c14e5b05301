"""Answers that a browser saves as files."""

from collections.abc import Iterable
from itertools import chain

from fastapi.responses import StreamingResponse

from service.domain.spreadsheet import BYTE_ORDER_MARK

CSV: dict[int | str, dict[str, object]] = {
    200: {"content": {"text/csv": {"schema": {"type": "string"}}}}
}
"""How the OpenAPI page describes a spreadsheet."""


def attachment(file_name: str) -> dict[str, str]:
    return {"Content-Disposition": f'attachment; filename="{file_name}"'}


def csv_download(file_name: str, chunks: Iterable[str]) -> StreamingResponse:
    body = chain([BYTE_ORDER_MARK], chunks)
    return StreamingResponse(body, media_type="text/csv", headers=attachment(file_name))
