"""The compose file's services as processes, on a secured broker, with the documented ACLs."""

import json
import os
import re
import subprocess
from contextlib import closing

import boto3
import httpx
import pytest
from botocore.config import Config
from confluent_kafka import Consumer, KafkaError, Producer
from confluent_kafka.admin import AdminClient, AlterConfigOpType, ConfigEntry, ConfigResource

from pageline.client import Client
from pageline.local.ports import kept_port
from pageline.local.supervisor import Child, Supervisor
from pageline.services import SERVICES
from tests.deploy.compose import ROOT, compose_services, documented_acls
from tests.deploy.secured_broker import SecuredBroker
from tests.outside import decode, encode_event, eventually
from tests.pipeline.batching import PERIOD, record, write_manifest
from tests.s3_server import MINIO
from tests.stack import PAGELINE, scan, sha256
from tests.webhook_receiver import Receiver

PREFIX = "ward7-"


class Installation:
    def __init__(self, folder, supervisor):
        self.folder, self._supervisor = folder, supervisor
        self.broker = SecuredBroker(folder / "kafka")
        self._compose = compose_services(PAGELINE_TOPIC_PREFIX=PREFIX, PAGELINE_PARTITIONS="1")
        names = ("s3", "api", "provision", *SERVICES)
        self._ports = {name: kept_port(folder / f"{name}.port") for name in names}
        self.url = f"http://127.0.0.1:{self._ports['api']}"

    def start(self):
        secrets = [ROOT / "deploy/compose/make_secrets.sh", self.folder / "secrets"]
        subprocess.run(secrets, check=True, capture_output=True)
        self._supervisor.start(Child("kafka", self.broker.command()))
        s3 = [
            part.replace("/data", f"{self.folder}/s3") for part in self._compose["s3"]["entrypoint"]
        ]
        address = {"MINIO_ADDRESS": f"127.0.0.1:{self._ports['s3']}"}
        self._supervisor.start(Child("s3", s3, self._environment("s3") | address))
        self.broker.admit(list(documented_acls()), PREFIX)
        for name in SERVICES:
            command = [*PAGELINE, *self._compose[name]["command"]]
            self._supervisor.start(Child(name, command, self.env(name)))
            if name == SERVICES[0]:  # It starts too early, and has to wait.
                assert "ready" in self.run("provision", *self._compose["provision"]["command"])
        eventually(lambda: all(map(self._is_ready, SERVICES)), 150)
        self.operator = self.run("intake", "token", "bootstrap").strip()
        self.token = self.ask("merchant", "add", "clinic")["token"]

    def _environment(self, name):
        return {"PATH": f"{MINIO.parent}:{os.environ['PATH']}", "HOME": str(self.folder)} | {
            variable: value.replace("/run/secrets", f"{self.folder}/secrets")
            for variable, value in self._compose[name]["environment"].items()
        }

    def env(self, name):
        """The compose file's settings, with only the addresses, folders and login changed."""
        return (
            self._environment(name)
            | self.broker.settings(name)
            | {
                "PAGELINE_S3_ENDPOINT": f"http://127.0.0.1:{self._ports['s3']}",
                "PAGELINE_STATE_DIR": str(self.folder / "state" / name),
                "PAGELINE_HOST": "127.0.0.1",
                "PAGELINE_WEBHOOK_NETWORKS": "127.0.0.1/32",
                "PAGELINE_PORT": str(self._ports["api"]),
                "PAGELINE_METRICS_PORT": str(self._ports[name]),
            }
        )

    def _is_ready(self, name):
        child = self._supervisor.children[name]
        assert child.exits < 3, f"{name} keeps ending: {child.last_exit}"
        try:
            url = f"http://127.0.0.1:{self._ports[name]}/readyz"
            return httpx.get(url, trust_env=False).is_success
        except httpx.TransportError:
            return False

    def run(self, user, *arguments, status=0, **env):
        result = subprocess.run(
            [*PAGELINE, *map(str, arguments)],
            env=self.env(user) | env,
            capture_output=True,
            text=True,
        )
        assert result.returncode == status, result.stdout + result.stderr
        return result.stdout

    def ask(self, *arguments):
        tokens = {
            "PAGELINE_OPERATOR_TOKEN": self.operator,
            "PAGELINE_TOKEN": getattr(self, "token", ""),
        }
        return json.loads(self.run("intake", *arguments, "--json", PAGELINE_URL=self.url, **tokens))

    def put(self, key, data):
        access, secret = (
            (self.folder / f"secrets/s3_{name}_key").read_text() for name in ("access", "secret")
        )
        s3 = boto3.Session(access, secret, region_name="us-east-1").client(
            "s3",
            endpoint_url=self.env("intake")["PAGELINE_S3_ENDPOINT"],
            config=Config(proxies={}, defaults_mode="legacy"),
        )
        with closing(s3):
            s3.put_object(Bucket="pageline", Key=key, Body=data)

    def produce(self, topic, value):
        """Returns the broker's error, if any."""
        producer, errors = Producer(self.broker.options("producer")), []
        producer.produce(PREFIX + topic, value, on_delivery=lambda error, _: errors.append(error))
        producer.flush(60)
        return errors[0]

    def first_event(self, user, topic):
        group = {"group.id": PREFIX + user, "auto.offset.reset": "earliest"}
        with closing(Consumer(self.broker.options(user) | group)) as consumer:
            consumer.subscribe([PREFIX + topic])
            return decode(
                eventually(lambda: [one for one in [consumer.poll(1)] if one is not None])[
                    0
                ].value()
            )

    def denials(self):
        log = (self.folder / "logs/kafka.log").read_text()
        return set(re.findall(r"User:(\w+) is Denied operation = (\w+) .*? resource = (\S+)", log))


@pytest.fixture(scope="module")
def installation(tmp_path_factory):
    folder = tmp_path_factory.mktemp("secured")
    with Supervisor(folder) as supervisor:
        running = Installation(folder, supervisor)
        try:
            running.start()
            yield running
        finally:
            supervisor.stop(supervisor.children, grace_seconds=0)


def test_every_path_works_with_the_documented_acls_and_no_others(installation, tmp_path):
    document = scan("Invoice 4471")
    event = {"event_id": "e1", "merchant": "clinic", "object_key": "inbox/clinic/a1"}
    installation.put(event["object_key"], document)
    assert not installation.produce("intake", encode_event(event | {"sha256": sha256(document)}))
    job_id = installation.first_event("producer", "receipts")["job_id"]
    assert installation.first_event("indexer", "ready")["job_id"] == job_id
    headers = {"Authorization": f"Bearer {installation.token}"}
    text = httpx.get(f"{installation.url}/v1/jobs/{job_id}/text", headers=headers, trust_env=False)
    assert "Invoice 4471" in text.text

    manifest = write_manifest(tmp_path, {"R-1": record()})
    with Receiver() as receiver:
        installation.ask("webhook", "set", receiver.url)
        batch = installation.ask("batch", "submit", manifest, "--period", PERIOD, "--wait")
        eventually(lambda: len(receiver.posts) >= 2)
    assert (batch["state"], batch["archived"]) == ("closed", 1)
    replay = installation.ask("replay", "--topic", "publisher.batch", "--from", "earliest", "--yes")
    assert replay["partitions"][0]["topic"] == f"{PREFIX}publisher.batch"
    assert replay["skipped"] >= 1
    assert installation.ask("replay", "--from", "earliest", "--yes")["skipped"] == 1
    with Client(installation.url, installation.token) as client:
        assert client.wait(client.submit(b"%PDF-1.7 torn").job_id).state == "rejected"
        assert client.withdraw(job_id).state == "withdrawn"
    assert installation.ask("audit", "list", "--action", "archived")
    assert installation.ask("verify")["mismatches"] == []
    headers = {"Authorization": f"Bearer {installation.operator}"}
    figures = httpx.get(f"{installation.url}/v1/operator/figures", headers=headers, trust_env=False)
    assert figures.is_success

    admin = AdminClient(installation.broker.options("admin"))
    groups = admin.list_consumer_groups().result().valid
    names = [*admin.list_topics(timeout=60).topics, *(group.group_id for group in groups)]
    assert all(name.startswith((PREFIX, "__")) for name in names)
    assert f"{PREFIX}monitor" in names
    assert {one for one in installation.denials() if one[:2] != ("intake", "CREATE")} == set()
    assert installation.produce("config", b"").code() == KafkaError.TOPIC_AUTHORIZATION_FAILED
    assert eventually(lambda: [one for one in installation.denials() if one[0] == "producer"])


def faults(installation, *checks, **env):
    report = json.loads(installation.run("ocr", "doctor", *checks, "--json", status=1, **env))
    return " ".join(one["fix"] for one in report["findings"] if one["level"] == "fault")


@pytest.mark.parametrize(
    ("check", "wrong", "fix"),
    [
        ("broker", {"PAGELINE_KAFKA_PASSWORD": "wrong"}, "PAGELINE_KAFKA_PASSWORD"),
        ("broker", {"PAGELINE_KAFKA_CA": ""}, "PAGELINE_KAFKA_CA"),
        ("keys", {"PAGELINE_MASTER_KEY": "A" * 43}, "PAGELINE_MASTER_KEY"),
    ],
)
def test_doctor_names_the_setting_that_is_wrong(installation, check, wrong, fix):
    assert fix in faults(installation, check, **wrong)


def test_doctor_passes_until_a_topic_would_lose_records(installation):
    assert "Faults: 0." in installation.run("ocr", "doctor", "broker", "topics", "store", "keys")
    admin = AdminClient(installation.broker.options("admin"))
    week = ConfigEntry("retention.ms", "604800000", incremental_operation=AlterConfigOpType.SET)
    audit = ConfigResource("topic", f"{PREFIX}audit", incremental_configs=[week])
    admin.incremental_alter_configs([audit])[audit].result()

    assert "Set it to -1." in faults(installation, "topics")
