"""What every service starts with, wired in one place."""

import asyncio
import logging
import signal
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from pageline.errors import SetupError
from pageline.merchants.config import Config
from pageline.merchants.model import Deployment
from pageline.observe import metrics
from pageline.observe.health import Health, listen, serving_health
from pageline.outages import outlast
from pageline.settings import Settings
from pageline.storage.connect import open_store
from pageline.storage.scratch import claim_folder, file_statuses, scratch_folder
from pageline.storage.store import ObjectStore
from pageline.storage.vault import Vault
from pageline.stream.cluster import Cluster
from pageline.stream.provision import provision
from pageline.stream.sender import Sender
from pageline.sweeping import sweep_files

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Runtime:
    settings: Settings
    cluster: Cluster
    cluster_id: str
    sender: Sender
    store: ObjectStore
    vault: Vault
    config: Config
    folder: Path
    """This process's own, kept over restarts. Nothing in it is needed for correctness."""
    scratch: Path
    health: Health

    @property
    def stop(self) -> asyncio.Event:
        return self.health.stop

    def announce_ready(self) -> None:
        self.health.started = True
        if self.settings.ready_file:
            self.settings.ready_file.touch()


async def run_service(
    name: str, settings: Settings, service: Callable[[Runtime], Awaitable[None]]
) -> None:
    """Wait for the store and the broker, then run `service` until SIGTERM or SIGINT."""
    loop, health = asyncio.get_running_loop(), Health()
    if settings.otlp_endpoint:
        from pageline.observe.exporting import export_traces  # slow to import

        export_traces(name, settings)
    async with AsyncExitStack() as stack:
        listener = stack.enter_context(listen(settings.host, settings.metrics_port))
        await stack.enter_async_context(serving_health(health, listener))
        starting = asyncio.create_task(_start(name, settings, health, stack))

        def on_signal() -> None:
            health.stop.set()
            starting.cancel()

        for number in (signal.SIGTERM, signal.SIGINT):
            loop.add_signal_handler(number, on_signal)
        await asyncio.wait([starting])
        if starting.cancelled():
            return
        runtime, left_behind = starting.result()
        log.info("service_started", extra={"metrics_port": listener.getsockname()[1]})
        sweeping = sweep_files(settings, runtime.sender, runtime.folder, left_behind)
        await together(service(runtime), runtime.config.follower.task, sweeping)
        log.info("service_stopped")


async def together(main: Awaitable[object], *background: Awaitable[object]) -> None:
    """Run `main`. The others run beside it until it ends, and an error in any ends them all."""
    tasks = [asyncio.ensure_future(work) for work in (main, *background)]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in done:
            task.result()
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def _start(
    name: str, settings: Settings, health: Health, stack: AsyncExitStack
) -> tuple[Runtime, int]:
    """Also returns how many temporary files the folder's last process left behind."""
    folder = stack.enter_context(claim_folder(settings.state_dir, name))
    left_behind = len(file_statuses(folder / "tmp"))
    scratch = stack.enter_context(scratch_folder(folder))
    metrics.TEMPORARY_FILES.set_function(lambda: len(file_statuses(scratch)))
    metrics.TEMPORARY_BYTES.set_function(
        lambda: sum(file.st_size for file in file_statuses(scratch))
    )
    metrics.TARGET_RATE.set(settings.target_pages_per_minute)
    store = await outlast(lambda: stack.enter_async_context(open_store(settings)))
    vault = await outlast(partial(Vault.open, store, settings))
    cluster = Cluster(settings, name)
    cluster_id = await outlast(partial(provision, cluster))
    sender = await stack.enter_async_context(Sender(cluster))
    config = Config(cluster, sender)
    await outlast(partial(stack.enter_async_context, config.follower))
    await outlast(partial(claim_topics, config, vault, settings))
    runtime = Runtime(
        settings, cluster, cluster_id, sender, store, vault, config, folder, scratch, health
    )
    return runtime, left_behind


async def claim_topics(config: Config, vault: Vault, settings: Settings) -> None:
    """Tie new topics to this store. A service that may not write that waits for one that may."""
    if not config.entries(Deployment):
        await config.write(Deployment(vault.derive_id("store"), settings.partitions))
    check_deployment(config.entries(Deployment)[0], vault, settings)


def check_deployment(first: Deployment, vault: Vault, settings: Settings) -> None:
    if first.store_id != vault.derive_id("store"):
        raise SetupError(
            "These topics belong to another object store. Check PAGELINE_STORE, and that its "
            "volume is mounted."
        )
    if first.partitions != settings.partitions:
        raise SetupError(
            f"These topics were made with {first.partitions} partitions, not "
            f"{settings.partitions}. A changed count would move merchants away from their state."
        )
