"""Whether Kafka answers and, if not, why."""

import ssl
from collections.abc import AsyncIterator
from functools import partial

from aiokafka.conn import create_conn, get_ip_port_afi
from aiokafka.errors import KafkaError, SaslAuthenticationFailed, UnsupportedSaslMechanismError

from pageline.doctor.findings import Finding, Level
from pageline.errors import OutageError, SetupError
from pageline.settings import Settings
from pageline.stream.cluster import Cluster, broker_call, security_options

_ANSWER_MS = 10_000
_found = partial(Finding, "broker")


async def check_broker(settings: Settings) -> AsyncIterator[Finding]:
    try:
        options = security_options(settings)
    except SetupError as error:
        yield _found(Level.FAULT, "The TLS or SASL settings do not fit.", str(error))
        return
    servers = [server.strip() for server in settings.kafka.split(",")]
    refusals = [refusal for server in servers if (refusal := await _refusal(server, options))]
    for detail, fix in refusals:
        yield _found(Level.FAULT if len(refusals) == len(servers) else Level.WARNING, detail, fix)
    if len(refusals) == len(servers):
        return
    try:
        async with Cluster(settings, "doctor").admin() as admin, broker_call():
            brokers = (await admin.describe_cluster())["brokers"]
    except OutageError as error:
        fix = "Make the brokers' advertised.listeners reachable from here."
        yield _found(Level.FAULT, f"A bootstrap server answers, but: {error}", fix)
        return
    protocol = options["security_protocol"]
    yield _found(Level.OK, f"Connected with {protocol}. Brokers: {len(brokers)}.")
    is_local = all(server.startswith(("127.", "localhost", "[::1]")) for server in servers)
    if "ssl_context" not in options and not is_local:
        yield _found(
            Level.WARNING,
            "The connection has no TLS.",
            "Unless the network is private, set PAGELINE_KAFKA_TLS and PAGELINE_KAFKA_SASL.",
        )


async def _refusal(server: str, options: dict[str, object]) -> tuple[str, str] | None:
    """One connection by hand, because aiokafka's clients hide why theirs failed."""
    try:
        host, port, _ = get_ip_port_afi(server)
        (await create_conn(host, port, request_timeout_ms=_ANSWER_MS, **options)).close()
    except ssl.SSLCertVerificationError as error:
        return (
            f"The certificate of {server} is not trusted: {error.verify_message}.",
            "Set PAGELINE_KAFKA_CA to its authority, and use a host name that it holds.",
        )
    except UnsupportedSaslMechanismError:
        return f"{server} lacks this SASL mechanism.", "Set PAGELINE_KAFKA_SASL to one that it has."
    except SaslAuthenticationFailed:
        return (
            f"{server} refused the user or the password.",
            "Check PAGELINE_KAFKA_USERNAME and PAGELINE_KAFKA_PASSWORD.",
        )
    except (KafkaError, ssl.SSLError, ConnectionResetError):
        return (
            f"{server} hung up before the connection was set up.",
            "Match PAGELINE_KAFKA_TLS, PAGELINE_KAFKA_SASL and PAGELINE_KAFKA_CERTIFICATE to what "
            "its listener requires.",
        )
    except (OSError, ValueError, OverflowError) as error:
        return (
            f"{server} does not answer ({type(error).__name__}).",
            "Start Kafka, or set PAGELINE_KAFKA to its HOST:PORT.",
        )
    return None
