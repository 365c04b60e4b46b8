"""The web server: the call page, and a socket for each kind of call."""

import asyncio
import gc
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Response, WebSocket
from fastapi.middleware.cors import CORSMiddleware
from fastapi.staticfiles import StaticFiles

from midword import telephony, transports
from midword.agent.events import TextTyped
from midword.agent.ports import Engines
from midword.blueprint import Blueprint
from midword.engines import load
from midword.listeners import Listeners, address_of, listening
from midword.switchboard import Switchboard
from midword.transports.sockets import LARGEST_MESSAGE, JsonSocket
from midword.transports.webrtc import WebRtcLine


def create_app(blueprint: Blueprint, engines: Engines, ports: Listeners | None = None) -> FastAPI:
    board, settings = Switchboard(blueprint, engines), blueprint.settings

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        async with board, AsyncExitStack() as phones:
            if ports and ports.sip:
                await phones.enter_async_context(
                    telephony.answering_sip(board, ports.sip, settings)
                )
            if ports and (bound := ports.audiosocket):
                await phones.enter_async_context(telephony.answering_audiosocket(board, bound))
            yield

    app = FastAPI(openapi_url=None, lifespan=lifespan)
    app.add_middleware(CORSMiddleware, allow_origins=["*"])  # other pages import midword.js

    @app.get("/metrics")
    def metrics() -> Response:
        return Response(board.metrics.text(), media_type=board.metrics.content_type)

    @app.get("/healthz")
    async def healthz() -> dict[str, str]:
        return {"status": "ok"}

    app.include_router(telephony.twilio_routes(board, settings))

    @app.websocket("/webrtc")
    async def webrtc(websocket: WebSocket) -> None:
        async with JsonSocket.accept(websocket) as peer, WebRtcLine.answer(peer) as line:
            call = board.connect(line)
            line.on_text = lambda text: call.feed(TextTyped(0, text))
            await asyncio.gather(line.show(call.timeline.subscribe()), call.run())

    @app.websocket("/{path:path}")
    async def no_such_socket(websocket: WebSocket) -> None:
        await websocket.close()

    app.mount("/", StaticFiles(directory=Path(transports.__file__).parent / "page", html=True))
    return app


def web_server(app: FastAPI) -> uvicorn.Server:
    config = uvicorn.Config(
        app,
        log_level="warning",
        ws_max_size=LARGEST_MESSAGE,
        ws_per_message_deflate=False,
        timeout_graceful_shutdown=3,
    )
    return uvicorn.Server(config)


def run(blueprint: Blueprint) -> None:
    settings = blueprint.settings
    with listening(settings):  # report what is wrong now, not after a long download
        telephony.twilio_webhook(settings)
        telephony.sip_account(settings)
    engines = load(blueprint)
    with listening(settings) as ports, suppress(KeyboardInterrupt):
        app = create_app(blueprint, engines, ports)
        gc.freeze()  # a full collection would walk every model's objects, and stall live audio
        print(f"midword is ready: open http://{address_of(ports.web)}", flush=True)
        if ports.sip:
            print(f"From a softphone, call sip:agent@{address_of(ports.sip)}", flush=True)
        if ports.audiosocket:
            print(f"Asterisk's AudioSocket can reach {address_of(ports.audiosocket)}", flush=True)
        web_server(app).run([ports.web])
