"""Trades a token for a cookie, which a browser sends with pages, requests and WebSockets alike."""

from fastapi import APIRouter, Request, Response

from service.domain.events import Schema
from service.web.api.access import LOGIN_PATH, LOGOUT_PATH, Access
from service.web.api.tokens import LOGIN_LIFE_S, Role

router = APIRouter()


class Credentials(Schema):
    token: str


class Session(Schema):
    role: Role
    login: bool
    """Whether this service asks for tokens at all."""


@router.post(LOGIN_PATH)
async def login(credentials: Credentials, request: Request, response: Response) -> Session:
    """Sets a cookie that stands for the token for 30 days."""
    access: Access = request.app.state.access
    role = access.log_in(request, credentials.token)
    if access.tokens:
        over_tls = request.scope["scheme"] == "https"
        response.set_cookie(
            access.cookie,
            access.tokens.login(role),
            max_age=LOGIN_LIFE_S,
            httponly=True,
            # Sent when a link is followed. Anything that changes something is checked by Origin.
            samesite="lax",
            secure=over_tls or request.headers.get("origin", "").startswith("https:"),
        )
    return Session(role=role, login=access.tokens is not None)


@router.post(LOGOUT_PATH, status_code=204)
async def logout(request: Request, response: Response) -> None:
    """Ends this login, so that no copy of its cookie works either."""
    access: Access = request.app.state.access
    if access.tokens:
        access.tokens.sign_out(request.cookies.get(access.cookie, ""))
    response.delete_cookie(access.cookie)


@router.get("/api/v1/session")
async def session(request: Request) -> Session:
    """The caller's role."""
    return Session(role=request.state.role, login=request.app.state.access.tokens is not None)
