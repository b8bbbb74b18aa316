"""Serves the page and answers its questions, to this machine's browser alone."""

import json
import socket
from collections.abc import Callable
from inspect import signature
from pathlib import Path
from typing import Any
from uuid import uuid4

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Receive, Scope, Send

from rulenet.errors import RulenetError
from rulenet.explorer.scene import Document, Scene
from rulenet.explorer.source import Checker, Source

LOOPBACK = "127.0.0.1"

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def listen(port: int) -> socket.socket:
    try:
        listener = socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise RulenetError(
            f"cannot listen on port {port}", "leave out --port for a free one"
        ) from error
    # Connections inherit this. Without it each reply's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def serve(source: Source, listener: socket.socket) -> None:
    headers = list(_HEADERS.items())
    config = uvicorn.Config(_app(source), log_level="error", headers=headers, ws="none")
    uvicorn.Server(config).run([listener])


def _app(source: Source) -> Starlette:
    checker, launch = Checker(), uuid4().hex

    def revision(request: Request) -> Response:
        return JSONResponse(f"{launch}/{source.revision()}")

    def outline(request: Request) -> Response:
        revision = source.revision()
        # A target that was picked before a restart gives way to the new command line's.
        query = request.query_params
        target = query.get("target") if query.get("launch", launch) == launch else None
        scene, fault = source.open(target, revision)
        about = {"name": source.name, "launch": launch, "revision": f"{launch}/{revision}"}
        return JSONResponse(about | {"fault": fault, "scene": scene.outline()})

    def scene_of(request: Request) -> Scene:
        if scene := source.scene(request.query_params.get("scene", "")):
            return scene
        raise HTTPException(409, "the source has changed")

    async def findings(request: Request) -> Response:
        return JSONResponse(checker.report(scene_of(request).compiled.text))

    def question(method: Callable[..., Document]) -> Route:
        """The body holds the method's arguments."""

        async def answer(request: Request) -> Response:
            try:
                call = signature(method).bind(scene_of(request), **await request.json())
            except (TypeError, ValueError) as error:
                raise HTTPException(400, str(error)) from None
            document = await run_in_threadpool(method, *call.args, **call.kwargs)
            # `vars` spells out an explanation's dataclasses, without the copying of `asdict`.
            return Response(json.dumps(document, default=vars), media_type="application/json")

        return Route(f"/api/{method.__name__}", answer, methods=["POST"])

    return Starlette(
        routes=[
            Route("/api/revision", revision),
            Route("/api/outline", outline),
            Route("/api/findings", findings),
            question(Scene.draw),
            question(Scene.decide),
            question(Scene.inspect),
            Mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True)),
        ],
        middleware=[
            Middleware(TrustedHostMiddleware, allowed_hosts=[LOOPBACK, "localhost"]),
            Middleware(_same_origin_only),
        ],
        exception_handlers={RulenetError: _refusal},
    )


def _refusal(request: Request, error: Any) -> Response:
    return PlainTextResponse(str(error), 422)


def _same_origin_only(app: ASGIApp) -> ASGIApp:
    """Turns away what another site's page has the browser send."""

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        foreign = scope["type"] == "http" and _is_foreign(Headers(scope=scope))
        refusal = PlainTextResponse("cross-site requests are refused", 403)
        await (refusal if foreign else app)(scope, receive, send)

    return guarded


def _is_foreign(headers: Headers) -> bool:
    own, site = f"http://{headers['host']}", headers.get("sec-fetch-site", "none")
    return headers.get("origin", own) != own or site not in ("none", "same-origin")
