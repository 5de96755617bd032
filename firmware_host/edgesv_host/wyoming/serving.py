"""Everything that the proxy listens on, from the start to SIGTERM."""

import asyncio
import signal
from collections.abc import Iterable
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from functools import partial

import click

from edgesv_host.service import HEARTBEAT_SECONDS, Heartbeat
from edgesv_host.wyoming.link import Address
from edgesv_host.wyoming.proxy import Proxy


async def serve(proxy: Proxy, addresses: list[Address], parts: Iterable[AbstractAsyncContextManager[None]]) -> None:
    """`parts`, such as the page, are open for as long as the proxy is."""
    stopped, heartbeat = asyncio.Event(), Heartbeat()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stopped.set)
    async with AsyncExitStack() as stack:
        for address in addresses:
            stack.callback((await address.serve(partial(proxy.serve, address))).close)
        for part in parts:
            await stack.enter_async_context(part)
        if proxy.sensor:
            stack.callback(asyncio.create_task(proxy.sensor.run()).cancel)
        for address in addresses:
            click.echo(f"Listening on {address}, in front of {proxy.upstream}.", err=True)
        if proxy.choices.identify:
            click.echo("It only names the speaker, and blocks no one.", err=True)
        stack.callback(asyncio.create_task(_follow_store(proxy)).cancel)
        stopping = asyncio.create_task(stopped.wait())
        while not stopping.done():
            heartbeat.beat()
            await asyncio.wait([stopping], timeout=HEARTBEAT_SECONDS)


async def _follow_store(proxy: Proxy) -> None:
    """So that a forgotten person's audio leaves memory, though no one speaks or looks."""
    while True:
        await asyncio.sleep(HEARTBEAT_SECONDS)
        await proxy.refresh()
