"""Each service's own port: liveness, readiness and metrics."""

import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from pageline.errors import SetupError


@dataclass
class Health:
    started: bool = False
    stop: asyncio.Event = field(default_factory=asyncio.Event)

    @property
    def ready(self) -> bool:
        """An outage does not count: every replica would leave its load balancer at once."""
        return self.started and not self.stop.is_set()


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except OSError as error:
        raise SetupError(f"Cannot listen on {host}:{port}: {error.strerror}.") from None


@asynccontextmanager
async def serving_health(health: Health, listener: socket.socket) -> AsyncIterator[None]:
    """On the service's own event loop, so that a stuck loop fails the liveness check."""

    async def live(_: web.Request) -> web.Response:
        return web.Response(text="live")

    async def ready(_: web.Request) -> web.Response:
        return web.Response(text="ready") if health.ready else web.Response(status=503)

    async def metrics(_: web.Request) -> web.Response:
        body = await asyncio.to_thread(generate_latest)
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})

    app = web.Application()
    app.add_routes(
        [web.get("/healthz", live), web.get("/readyz", ready), web.get("/metrics", metrics)]
    )
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        await web.SockSite(runner, listener).start()
        yield
    finally:
        await runner.cleanup()
