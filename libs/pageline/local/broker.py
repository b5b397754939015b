"""Apache Kafka on loopback: one KRaft node, or a small cluster, kept in a folder."""

import base64
import json
import socket
import struct
import subprocess
import uuid
from pathlib import Path

from pageline.errors import SetupError
from pageline.local.jars import fetch_jars
from pageline.local.ports import LOOPBACK, kept_port
from pageline.storage.private_files import write_private

_MIB = 1024 * 1024
_LONGEST = 2**31 - 1

_JAVA_OPTIONS = [
    "-Xms64m",
    "-Xmx512m",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",  # The optimising compiler costs more CPU than it saves here.
    "-XX:CompileThresholdScaling=0.05",  # Or a transaction's code is interpreted for minutes.
    "-XX:+ExitOnOutOfMemoryError",
    "-XX:-UsePerfData",
    "-Djava.net.preferIPv4Stack=true",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dorg.slf4j.simpleLogger.showDateTime=true",
    "-Dorg.slf4j.simpleLogger.dateTimeFormat=yyyy-MM-dd'T'HH:mm:ss.SSSXXX",
]

_PROPERTIES: dict[str, str | int] = {
    "process.roles": "broker,controller",
    "controller.listener.names": "CONTROLLER",
    "auto.create.topics.enable": "false",
    # No other machine holds a copy, so a record is on disk before it is acknowledged.
    "log.flush.interval.messages": 1,
    # A stack that stood idle or stopped for months goes on where it was.
    "offsets.retention.minutes": _LONGEST,
    "producer.id.expiration.ms": _LONGEST,
    "transactional.id.expiration.ms": _LONGEST,
    "transaction.remove.expired.transaction.cleanup.interval.ms": _LONGEST,
    # Quick starts, rebalances and commits.
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.num.partitions": 1,
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 2000,
    "group.coordinator.append.linger.ms": 0,
    # A node that was killed cannot register again until its last session has run out.
    "broker.session.timeout.ms": 3000,
    "broker.heartbeat.interval.ms": 1000,
    # Little memory, disk and idle work. Only closed segments are compacted or deleted.
    "log.cleaner.dedupe.buffer.size": 16 * _MIB,
    "log.segment.bytes": 64 * _MIB,
    "offsets.topic.segment.bytes": 16 * _MIB,
    "transaction.state.log.segment.bytes": 16 * _MIB,
    "log.index.size.max.bytes": _MIB,
    "metadata.max.idle.interval.ms": 0,
    "num.network.threads": 2,
    "num.io.threads": 4,
    "group.coordinator.threads": 1,
}

# ApiVersions, version 0, with no client id. A node answers it only once it serves clients.
_API_VERSIONS_REQUEST = struct.pack(">ihhih", 10, 18, 0, 0, -1)


class Broker:
    """The Kafka nodes kept in `folder`. Make this before they start: it claims their ports."""

    def __init__(self, folder: Path, nodes: int = 1) -> None:
        self._folder = folder.absolute()
        if "," in str(self._folder):
            raise SetupError(f"Kafka cannot keep data under a path with a comma: {self._folder}")
        self._folder.mkdir(parents=True, exist_ok=True)
        self._client_ports, self._controller_ports = (
            [kept_port(self._folder / f"{listener}-{node}.port") for node in range(nodes)]
            for listener in ("client", "controller")
        )

    @property
    def address(self) -> str:
        """The bootstrap servers."""
        return ",".join(f"{LOOPBACK}:{port}" for port in self._client_ports)

    def command(self, node: int = 0) -> list[str]:
        """The command that runs one node. First use fetches the jars and formats the storage."""
        java = ["java", *_JAVA_OPTIONS, "-cp", str(fetch_jars() / "*")]
        storage = self._folder / f"node-{node}"
        config = self._folder / f"node-{node}.properties"
        # JSON's string escapes are also those of a Java properties file.
        lines = (
            f"{name}={json.dumps(str(value))[1:-1]}\n"
            for name, value in self._properties(node, storage).items()
        )
        write_private(config, "".join(lines))
        if not (storage / "meta.properties").exists():
            self._format(java, config)
        return [*java, "kafka.Kafka", str(config)]

    def serves(self) -> bool:
        """Whether every node answers clients. Blocks for up to a second a node."""
        try:
            return all(_answers(port) for port in self._client_ports)
        except OSError:
            return False

    def _properties(self, node: int, storage: Path) -> dict[str, str | int]:
        copies = min(len(self._client_ports), 3)
        majority = copies // 2 + 1
        clients = f"PLAINTEXT://{LOOPBACK}:{self._client_ports[node]}"
        voters = (f"{voter}@{LOOPBACK}:{port}" for voter, port in enumerate(self._controller_ports))
        return _PROPERTIES | {
            "node.id": node,
            "log.dirs": str(storage),
            "listeners": f"{clients},CONTROLLER://{LOOPBACK}:{self._controller_ports[node]}",
            "advertised.listeners": clients,
            "controller.quorum.voters": ",".join(voters),
            "default.replication.factor": copies,
            "offsets.topic.replication.factor": copies,
            "transaction.state.log.replication.factor": copies,
            "min.insync.replicas": majority,
            "transaction.state.log.min.isr": majority,
        }

    def _format(self, java: list[str], config: Path) -> None:
        id_file = self._folder / "cluster-id"
        if not id_file.exists():
            write_private(id_file, base64.urlsafe_b64encode(uuid.uuid4().bytes).decode()[:22])
        options = [f"--cluster-id={id_file.read_text()}", f"--config={config}"]
        tool = subprocess.run(
            [*java, "kafka.tools.StorageTool", "format", *options], capture_output=True, text=True
        )
        if tool.returncode:
            raise SetupError(f"Kafka could not format {self._folder}.\n{tool.stderr[:1000]}")


def _answers(port: int) -> bool:
    with socket.create_connection((LOOPBACK, port), timeout=1) as connection:
        connection.sendall(_API_VERSIONS_REQUEST)
        return bool(connection.recv(4))


def last_address(folder: Path) -> str:
    """Where the nodes kept in `folder` were last started. It claims no port."""
    files = sorted(folder.glob("client-*.port"))
    return ",".join(f"{LOOPBACK}:{file.read_text()}" for file in files)
