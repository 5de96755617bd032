"""The page's web server."""

import logging
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial
from importlib.resources import files
from pathlib import Path

import click
from aiohttp import web
from aiohttp.typedefs import Middleware

from edgesv import DoubtfulVoiceError, EdgeSVError, Store
from edgesv_host.wyoming.link import Address
from edgesv_host.wyoming.page.api import Api
from edgesv_host.wyoming.page.editing import AlreadyEnrolledError
from edgesv_host.wyoming.page.guard import TOKEN_FILE, add_headers, guard, refusal, stored_token
from edgesv_host.wyoming.page.overview import for_the_page

TYPES = {"html": "text/html", "js": "text/javascript", "css": "text/css", "svg": "image/svg+xml"}
SHUTDOWN_SECONDS = 0.5
logger = logging.getLogger("edgesv")


@asynccontextmanager
async def page(api: Api, address: Address, store: Path, ingress: bool, optional: bool) -> AsyncIterator[None]:
    """An `optional` page that cannot be served, say beside another proxy's, does not stop the proxy."""
    runner = None
    try:
        try:
            token = None if ingress else stored_token(store)
            runner = web.AppRunner(_application(api, token), access_log=None, shutdown_timeout=SHUTDOWN_SECONDS)
            await runner.setup()
            await web.TCPSite(runner, address.host, address.port).start()
        except (OSError, EdgeSVError) as error:
            if not optional:
                raise
            logger.warning("no page: %s; --page chooses another address", error)
        else:
            click.echo(_invitation(address, token, store), err=True)
        yield
    finally:
        api.close()
        if runner:
            await runner.cleanup()


def _application(api: Api, token: str | None) -> web.Application:
    application = web.Application(middlewares=[guard(token), _explaining(api.store)])
    application.on_response_prepare.append(add_headers)
    application.add_routes(api.routes())
    for file in (files(__package__) / "static").iterdir():
        if kind := TYPES.get(file.name.rpartition(".")[2]):
            path = "/" if file.name == "index.html" else f"/{file.name}"
            application.router.add_get(path, partial(_static, file.read_bytes(), kind))
    return application


async def _static(content: bytes, kind: str, _: web.Request) -> web.Response:
    return web.Response(body=content, content_type=kind, charset="utf-8")


def _explaining(store: Store) -> Middleware:
    """409 stands for a question."""

    @web.middleware
    async def explain(
        request: web.Request, handler: Callable[[web.Request], Awaitable[web.StreamResponse]]
    ) -> web.StreamResponse:
        try:
            return await handler(request)
        except AlreadyEnrolledError as error:
            return refusal(409, str(error), resembles=error.name)
        except DoubtfulVoiceError as error:
            return refusal(409, str(error))
        except EdgeSVError as error:
            return refusal(400, for_the_page(error, store))
        except OSError as error:
            return refusal(500, error.strerror or str(error))

    return explain


def _invitation(address: Address, token: str | None, store: Path) -> str:
    if token is None:
        return "The page is in Home Assistant, behind its ingress."
    url = f"http://{f'[{address.host}]' if ':' in address.host else address.host}:{address.port}/"
    # A log outlives the process and gets passed around, so only a terminal is shown the token.
    if sys.stderr.isatty():
        return f"The page is at {url}#{token}"
    return f"The page is at {url} and its token is in {store / TOKEN_FILE}"
