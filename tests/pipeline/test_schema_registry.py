import json
import shutil

from pageline.stream.topics import PUBLIC_OUTPUTS
from tests import outside
from tests.outside import eventually
from tests.pipeline.indexing import Index
from tests.registry_server import UPSTREAM_SCHEMA, RegistryServer
from tests.stack import Stack, scan, sha256


def send(stack, server, name, **options):
    data = scan(f"Sent by {name}")
    event = {"ward": "3", "event_id": name, "merchant": "demo", "sha256": sha256(data)}
    event["object_key"] = stack.put_in_inbox(data)
    return server.serialize(UPSTREAM_SCHEMA, event, **options)


def produce(stack, value, headers=None):
    outside.produce(stack.kafka, "pageline.intake", value, headers=headers, partition=0)


def framed(stack, server, topic):
    return [server.deserialize(record) for record in outside.read_records(stack.kafka, topic)]


def operator(stack):
    return stack.http_as(stack.env["PAGELINE_OPERATOR_TOKEN"])


def test_confluent_clients_are_served_through_an_outage_and_the_registry_can_be_dropped(tmp_path):
    with RegistryServer() as server:
        env = {f"PAGELINE_{name.upper()}": value for name, value in server.settings.items()}
        with Stack(tmp_path / "data", **env) as stack:
            events = send(stack, server, "prefix"), send(stack, server, "header", in_header=True)
            server.fault, before = (503, b"down"), server.requests
            for event in events:
                produce(stack, *event)
            produce(stack, b"\0\0\0\0\x09unknown")
            eventually(lambda: server.requests > before + 6)
            assert not outside.read_records(stack.kafka, "pageline.receipts")

            server.fault = None
            eventually(lambda: len(framed(stack, server, "pageline.ready")) == 2)
            eventually(lambda: len(framed(stack, server, "pageline.receipts")) >= 3)
            eventually(lambda: framed(stack, server, "pageline.dead-letter"))
            receipts = framed(stack, server, "pageline.receipts")
            assert {(one["event_id"], one["reason"]) for one in receipts} == {
                ("prefix", None),
                ("header", None),
                (None, "malformed_event"),
            }
            assert len(framed(stack, server, "pageline.dead-letter")) == 1
            assert all(framed(stack, server, topic) for topic in PUBLIC_OUTPUTS)
            with operator(stack) as http:
                request = {"topic": "pageline.intake", "partition": 0}
                lines = http.post("/v1/operator/replay", json=request).text.splitlines()
            assert json.loads(lines[-2])["skipped"] == {"already answered": 2, "undecodable": 1}

    shutil.rmtree(tmp_path / "data/state")  # so that every service reads the topics again
    with Stack(tmp_path / "data") as stack:
        first, second = (one["job_id"] for one in receipts if one["job_id"])
        assert stack.client.withdraw(first).state == "withdrawn"
        third = stack.client.wait(stack.client.submit(scan("Sent by HTTP")).job_id).job_id

        records = outside.read_records(stack.kafka, "pageline.ready")
        assert [record.value()[0] for record in records] == [0, 0, 0xC3, 0xC3]
        assert stack.ask("verify") == {"jobs": 3, "artifacts": 6, "mismatches": []}
        index = Index(stack, tmp_path / "index.db", stack.env["PAGELINE_TOKEN"])
        assert index.follow().search("sent") == {second: 1, third: 1}
        eventually(lambda: counted_by_monitor(stack) == 3)


def counted_by_monitor(stack):
    with operator(stack) as http:
        return sum(
            one["ready"] for one in http.get("/v1/operator/figures").json().get("recipes", [])
        )
