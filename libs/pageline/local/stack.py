"""Start the broker and the services on one data folder, and stop them in order."""

import asyncio
import logging
import os
import sys
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import httpx

from pageline.errors import OutageError, SetupError
from pageline.local.broker import Broker
from pageline.local.data_folder import DataFolder
from pageline.local.jars import KAFKA_VERSION, jars_folder
from pageline.local.ports import LOOPBACK, claim, is_free, kept_port
from pageline.local.prerequisites import check_prerequisites
from pageline.local.supervisor import Child, Supervisor
from pageline.merchants.seed import seed_demo
from pageline.merchants.tokens import new_token
from pageline.services import OPTIONAL_SERVICES, SERVICES
from pageline.settings import Settings, load_settings

log = logging.getLogger(__name__)

_USUAL_PORT = 8080
_EXITS_BEFORE_GIVING_UP = 3
_NOTICE_SECONDS = 30
# A shell may have read these from another stack's client.env.
_CLIENT_ONLY = {"PAGELINE_URL", "PAGELINE_TOKEN", "PAGELINE_OPERATOR_TOKEN", "PAGELINE_INBOX"}


@asynccontextmanager
async def running_stack(folder: DataFolder, port: int | None) -> AsyncIterator[Mapping[str, str]]:
    """Run the stack for the length of the block. Yields client.env's variables once it serves."""
    configured = load_settings()
    check_prerequisites()
    with folder.claimed() as lock, Supervisor(folder.path, [lock]) as supervisor:
        own = {
            "port": _http_port(folder, port, configured),
            "master_key": folder.master_key(),
            "store": folder.store(configured.store),
            "state_dir": folder.state,
        }
        if folder.retention_pause.exists():
            own["pause_retention"] = True
            log.info("Nothing expires until you remove %s and restart.", folder.retention_pause)
        _check_prefix(folder, configured)
        broker = Broker(folder.kafka)
        own["kafka"] = broker.address
        settings = Settings(**own)  # type: ignore[arg-type]
        ports = folder.metrics_ports(SERVICES)

        if not jars_folder().exists():
            log.info("Fetching Apache Kafka %s with Maven, once.", KAFKA_VERSION)
        supervisor.start(Child("kafka", await asyncio.to_thread(broker.command)))
        try:
            for name in SERVICES:
                its_own = own | {"metrics_port": ports[name]}
                supervisor.start(service_child(name, its_own, folder.ready_file(name)))
            await _until_services_serve(supervisor, folder)
            client = _client_variables(folder, settings)
            await _admit_demo_merchant(settings, client)
            folder.write_client_env(client)
            yield client
        finally:
            # The services need the broker to commit what they finish while they drain.
            supervisor.stop(name for name in supervisor.children if name != "kafka")


def service_child(service: str, settings: Mapping[str, object], ready_file: Path) -> Child:
    """One service, with `settings` laid over those in this process's environment."""
    own = {f"PAGELINE_{name.upper()}": str(value) for name, value in settings.items()}
    own["PAGELINE_READY_FILE"] = str(ready_file)
    replaced = _CLIENT_ONLY | own.keys()
    inherited = {name: value for name, value in os.environ.items() if name.upper() not in replaced}
    # Without a safe path, a file in the working folder could stand in for a module.
    python = {"PYTHONSAFEPATH": "1", "PYTHONUNBUFFERED": "1"}
    command = [sys.executable, "-m", "pageline", "serve", service]
    return Child(service, command, inherited | own | python)


def _check_prefix(folder: DataFolder, configured: Settings) -> None:
    used = folder.kept("topic-prefix", lambda: configured.topic_prefix)
    if used != configured.topic_prefix:
        raise SetupError(
            f"The jobs in {folder.path} are in topics that start with {used} "
            "Set PAGELINE_TOPIC_PREFIX to that, or start in an empty folder."
        )


def _http_port(folder: DataFolder, port: int | None, configured: Settings) -> int:
    if port is None and "port" in configured.model_fields_set:
        port = configured.port
    if not port:
        return kept_port(folder.port_file, first_choice=_USUAL_PORT if port is None else None)
    if not is_free(port):
        raise SetupError(f"Port {port} is taken or not allowed. Choose another with --port.")
    claim(port, folder.port_file)  # If another holds the claim, pickers keep off just as well.
    return port


async def _until_services_serve(supervisor: Supervisor, folder: DataFolder) -> None:
    notice_at = time.monotonic() + _NOTICE_SECONDS
    needed = {
        name: child for name, child in supervisor.children.items() if name not in OPTIONAL_SERVICES
    }
    awaited = [name for name in SERVICES if name in needed]
    while waiting := [name for name in awaited if not folder.ready_file(name).exists()]:
        for name, process in needed.items():
            last = process.last_exit
            if last and last.status == os.EX_CONFIG:
                raise SetupError(f"{name} cannot start. {last.last_line.removeprefix('Error: ')}")
            if process.exits >= _EXITS_BEFORE_GIVING_UP:
                raise SetupError(f"{name} keeps ending as it starts. See {process.log_file}")
        if time.monotonic() > notice_at:
            log.info("Still waiting for %s. See %s", ", ".join(waiting), folder.path / "logs")
            notice_at += _NOTICE_SECONDS
        await asyncio.sleep(0.05)


def _client_variables(folder: DataFolder, settings: Settings) -> dict[str, str]:
    host = {"0.0.0.0": LOOPBACK, "::": "::1"}.get(settings.host, settings.host)
    return {
        "PAGELINE_URL": str(httpx.URL(scheme="http", host=host, port=settings.port)),
        "PAGELINE_TOKEN": folder.kept("merchant.token", new_token),
        "PAGELINE_OPERATOR_TOKEN": folder.kept("operator.token", new_token),
        "PAGELINE_KAFKA": settings.kafka,
        "PAGELINE_INBOX": f"{str(settings.store).rstrip('/')}/inbox",
    }


async def _admit_demo_merchant(settings: Settings, client: Mapping[str, str]) -> None:
    while True:
        try:
            await seed_demo(settings, client["PAGELINE_TOKEN"], client["PAGELINE_OPERATOR_TOKEN"])
            break
        except OutageError as outage:
            log.info("Waiting to add the demo merchant: %s", outage)
            await asyncio.sleep(2)
    # Intake learns of the token from a topic, a moment later. A revoked token never works, and
    # is no reason not to start.
    headers = {"Authorization": f"Bearer {client['PAGELINE_TOKEN']}"}
    async with httpx.AsyncClient(headers=headers, trust_env=False) as http:
        for _ in range(40):
            with suppress(httpx.TransportError):
                answer = await http.get(f"{client['PAGELINE_URL']}/v1/jobs/none")
                if answer.status_code != httpx.codes.UNAUTHORIZED:
                    return
            await asyncio.sleep(0.05)
