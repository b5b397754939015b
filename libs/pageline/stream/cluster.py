"""Kafka clients with safe settings, and aiokafka's quirks, in one place."""

import asyncio
import ssl
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime
from typing import Any, Protocol

import aiokafka.producer.sender
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import KafkaError

from pageline.errors import OutageError, SetupError
from pageline.settings import Settings
from pageline.stream.framing import UnframingConsumer
from pageline.stream.registry import Registry

DEADLINE_SECONDS = 20
_REQUEST_TIMEOUT_MS = 15_000
_CLOSE_SECONDS = 3

# Right after a commit the broker is busy for a few milliseconds. aiokafka would wait 20.
aiokafka.producer.sender.BACKOFF_OVERRIDE = 0.002

_closing: set[asyncio.Task[None]] = set()


class Record(Protocol):
    topic: str
    partition: int
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: Sequence[tuple[str, bytes]]


def time_of(record: Record) -> datetime:
    return datetime.fromtimestamp(record.timestamp / 1000, UTC)


@asynccontextmanager
async def broker_call(seconds: float = DEADLINE_SECONDS) -> AsyncIterator[None]:
    """Turn broker trouble into OutageError. aiokafka retries for ever, so it needs a deadline."""
    try:
        async with asyncio.timeout(seconds):
            yield
    except (KafkaError, OSError) as error:
        raise OutageError(f"Kafka is unavailable ({type(error).__name__}).") from error


async def close(client: Any) -> None:
    """Close a client. Without a broker that can take for ever, so it ends in the background."""

    async def stop() -> None:
        with suppress(Exception):  # a fenced or broken client raises its old error again
            await (client.close() if isinstance(client, AIOKafkaAdminClient) else client.stop())

    task = asyncio.create_task(stop())
    _closing.add(task)
    task.add_done_callback(_closing.discard)
    await asyncio.wait([task], timeout=_CLOSE_SECONDS)


def security_options(settings: Settings) -> dict[str, Any]:
    """aiokafka's options for TLS and SASL. Raises SetupError for settings that do not fit."""
    tls = bool(settings.kafka_tls or settings.kafka_ca or settings.kafka_certificate)
    mechanism, name, password = (
        settings.kafka_sasl,
        settings.kafka_username,
        settings.kafka_password,
    )
    if settings.kafka_key and not settings.kafka_certificate:
        raise SetupError("PAGELINE_KAFKA_KEY needs PAGELINE_KAFKA_CERTIFICATE.")
    options: dict[str, Any] = {"security_protocol": "SSL" if tls else "PLAINTEXT"}
    if tls:
        options["ssl_context"] = _tls_context(settings)
    if not (mechanism or name or password):
        return options
    if not (mechanism and name and password):
        raise SetupError(
            "Set all of PAGELINE_KAFKA_SASL, PAGELINE_KAFKA_USERNAME and PAGELINE_KAFKA_PASSWORD, "
            "or none of them."
        )
    if mechanism == "PLAIN" and not tls:
        raise SetupError("PLAIN would send the password in clear. Set PAGELINE_KAFKA_TLS=true.")
    return options | {
        "security_protocol": f"SASL_{options['security_protocol']}",
        "sasl_mechanism": mechanism,
        "sasl_plain_username": name,
        "sasl_plain_password": password.get_secret_value(),
    }


def _tls_context(settings: Settings) -> ssl.SSLContext:
    """It checks the broker's certificate and host name."""
    try:
        context = ssl.create_default_context(cafile=settings.kafka_ca)
    except OSError:
        raise SetupError("PAGELINE_KAFKA_CA is not a readable PEM certificate.") from None
    if settings.kafka_certificate:
        # With no password at all, OpenSSL would ask for one at the terminal.
        secret = settings.kafka_key_password
        password = secret.get_secret_value() if secret else ""
        try:
            context.load_cert_chain(settings.kafka_certificate, settings.kafka_key, password)
        except OSError:
            raise SetupError(
                "PAGELINE_KAFKA_CERTIFICATE and PAGELINE_KAFKA_KEY are not a readable PEM "
                "certificate and its key, or PAGELINE_KAFKA_KEY_PASSWORD is wrong."
            ) from None
    return context


class Cluster:
    """Makes started clients. Each method raises OutageError when no broker answers."""

    def __init__(self, settings: Settings, service: str) -> None:
        self.settings = settings
        self.registry = Registry(settings)
        self._shared = {
            "bootstrap_servers": settings.kafka.split(","),
            "client_id": f"pageline-{service}",
            "request_timeout_ms": _REQUEST_TIMEOUT_MS,
            **security_options(settings),
        }

    async def producer(self, transactional_id: str | None = None) -> AIOKafkaProducer:
        """With a transactional id, every earlier producer of that id is fenced on return."""
        return await _start(
            AIOKafkaProducer(
                **self._shared,
                acks="all",
                enable_idempotence=True,
                compression_type="lz4",
                max_batch_size=256 * 1024,
                retry_backoff_ms=20,
                transactional_id=transactional_id,
                transaction_timeout_ms=DEADLINE_SECONDS * 1000,
            )
        )

    async def consumer(self, group: str | None = None, **options: Any) -> AIOKafkaConsumer:
        session_ms = int(self.settings.session_timeout_seconds * 1000)
        defaults = {"fetch_max_wait_ms": 2000, "isolation_level": "read_committed"}
        return await _start(
            UnframingConsumer(
                **(self._shared | defaults | options),
                group_id=group,
                enable_auto_commit=False,
                auto_offset_reset="earliest",
                session_timeout_ms=session_ms,
                heartbeat_interval_ms=session_ms // 4,
                # How often an idle fetcher wakes by itself. All that matters wakes it anyway.
                consumer_timeout_ms=2000,
                rebalance_timeout_ms=_REQUEST_TIMEOUT_MS - 1000,
            )
        )

    @asynccontextmanager
    async def reader(self, **options: Any) -> AsyncIterator[AIOKafkaConsumer]:
        """A consumer outside any group, for reading a known range."""
        consumer = await self.consumer(fetch_max_wait_ms=10, **options)
        try:
            yield consumer
        finally:
            await close(consumer)

    @asynccontextmanager
    async def admin(self) -> AsyncIterator[AIOKafkaAdminClient]:
        admin = await _start(AIOKafkaAdminClient(**self._shared))
        try:
            yield admin
        finally:
            await close(admin)


async def _start(client: Any) -> Any:
    try:
        async with broker_call():
            await client.start()
    except BaseException:
        await close(client)
        raise
    return client
