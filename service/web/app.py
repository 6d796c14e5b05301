"""Assembles the routes and the guard in front of them."""

import errno
from collections.abc import Sequence
from importlib.metadata import version

from fastapi import APIRouter, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import JSONResponse
from fastapi_offline import FastAPIOffline

from capture.errors import InputError, describe_os_error
from service.domain.events import Schema
from service.domain.merging import StaleSave
from service.runtime.supervision.service import Service
from service.store import StoreFull
from service.web.api import login, routes, stream
from service.web.api.access import Access, AccessMiddleware
from service.web.api.description import INTRODUCTION, describe_fully
from service.web.dashboard.routes import router as dashboard

_REFUSALS = {400: "Bad input", 401: "No valid token", 403: "Not allowed", 429: "Too many attempts"}


class Problem(Schema):
    detail: str


def create_app(service: Service, access: Access, routers: Sequence[APIRouter] = ()) -> FastAPI:
    app = FastAPIOffline(
        title="Workface",
        version=version("workface"),
        description=INTRODUCTION,
        redoc_url=None,
        responses={
            code: {"model": Problem, "description": meaning} for code, meaning in _REFUSALS.items()
        },
    )
    app.state.service, app.state.access = service, access
    for router in (routes.router, stream.router, login.router, *routers, dashboard):
        app.include_router(router)
    app.add_exception_handler(InputError, _input_error)
    app.exception_handler(OSError)(_disk_error)
    app.exception_handler(RequestValidationError)(_invalid_request)
    app.add_middleware(AccessMiddleware, access=access)
    if origins := service.site.server.allowed_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=origins,
            allow_methods=["*"],
            allow_headers=["Authorization"],
        )
    describe_fully(app)
    return app


async def _input_error(_: Request, error: Exception) -> JSONResponse:
    status = 507 if isinstance(error, StoreFull) else 409 if isinstance(error, StaleSave) else 400
    return JSONResponse({"detail": str(error)}, status)


async def _disk_error(_: Request, error: OSError) -> JSONResponse:
    if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EACCES):
        raise error
    remedy = "Free some space on the box's disk, check that it is writable, and try again."
    return JSONResponse({"detail": f"Nothing was saved. {describe_os_error(error)} {remedy}"}, 507)


async def _invalid_request(_: Request, error: RequestValidationError) -> JSONResponse:
    # Without the input that FastAPI would echo, which may be a token.
    faults = [{key: fault[key] for key in ("loc", "msg", "type")} for fault in error.errors()]
    return JSONResponse({"detail": faults}, 422)
