import pytest
from aiokafka.partitioner import DefaultPartitioner

from tests import outside
from tests.stack import scan, sha256


@pytest.mark.parametrize("compression", ["gzip", "snappy", "lz4", "zstd"])
def test_an_event_from_another_client_ends_in_a_ready_event(stack, compression):
    # Padding, since librdkafka sends a batch as it is when compression would not shrink it.
    metadata = {"padding": "x" * 2000}
    event = stack.send_event(scan("Referral for review"), compression, metadata=metadata)

    receipt = stack.receipt(event)
    ready = stack.await_event("pageline.ready", job_id=receipt["job_id"])

    assert receipt["outcome"] == "accepted"
    assert (ready["merchant"], ready["revision"], ready["page_count"]) == ("demo", 1, 1)
    served = {}
    for artifact in ready["artifacts"]:
        assert "/revisions/1/" in artifact["path"]
        served[artifact["name"]] = stack.http.get(artifact["path"]).content
        assert sha256(served[artifact["name"]]) == artifact["sha256"]
    assert served["text"].strip() == b"Referral for review"
    assert served["pdf"].startswith(b"%PDF")
    assert stack.client.metadata(receipt["job_id"]) == metadata
    assert not stack.inbox_path(event["object_key"]).exists()


def test_each_bad_event_has_its_own_reason_and_the_next_job_runs(stack, other_token):
    data = scan("Good")
    theirs = stack.put_in_inbox(data, "other")
    garbage = [
        b"garbage",
        b"\xc3\x01" + bytes(20),
        outside.encode_event(stack.send_event(b""))[:-9],
    ]
    places = [outside.produce(stack.kafka, "pageline.intake", value) for value in garbage]
    events = [
        ("empty", stack.send_event(b"")),
        ("checksum_mismatch", stack.send_event(data, sha256="0" * 64)),
        ("foreign_object", stack.send_event(data, object_key=theirs)),
        ("invalid_identifier", stack.send_event(data, object_key=f"inbox/demo/../../{theirs}")),
        ("object_missing", stack.send_event(data, object_key="inbox/demo/nothing")),
        ("unknown_merchant", stack.send_event(data, merchant="nobody")),
        ("unsupported_type", stack.send_event(b"words")),
        ("too_large", stack.send_event(bytes(2_000_001))),
    ]

    for reason, event in events:
        receipt = stack.receipt(event)
        assert (receipt["outcome"], receipt["reason"], receipt["job_id"]) == (
            "refused",
            reason,
            None,
        )
        assert stack.await_event("pageline.dead-letter", correlation_id=event["event_id"])
    for partition, offset in places:
        position = {"topic": "pageline.intake", "partition": partition, "offset": offset}
        receipt = stack.await_event("pageline.receipts", position=position)
        assert receipt["reason"] == "malformed_event"
    assert stack.inbox_path(theirs).read_bytes() == data
    assert stack.client.wait(stack.receipt(stack.send_event(data))["job_id"]).state == "ready"


def test_a_repeated_event_gets_its_first_answer(stack):
    data = scan("Twice")
    event = stack.send_event(data)
    first = stack.receipt(event)

    stack.send_event(data, **event)
    outside.eventually(lambda: stack.read("pageline.receipts", **first) == [first, first])

    again = stack.receipt(stack.send_event(data))
    assert (again["outcome"], again["job_id"]) == ("duplicate", first["job_id"])
    assert stack.client.submit(data).job_id == first["job_id"]
    stack.send_event(scan("Other bytes"), event_id=event["event_id"])
    assert stack.await_event("pageline.receipts", event_id=event["event_id"], reason="conflict")


def test_of_two_files_under_one_event_id_only_one_becomes_a_job(stack):
    files = [scan("One"), scan("Other")]
    with stack.frozen("intake"):
        for data in files:
            stack.send_event(data, event_id="shared-id")

    stack.await_event("pageline.receipts", event_id="shared-id", reason="conflict")
    stack.await_event("pageline.receipts", event_id="shared-id", outcome="accepted")
    assert [stack.client.submit(data).duplicate for data in files] == [True, False]


@pytest.mark.parametrize("topic", ["pageline.ready", "pageline.job-state"])
def test_a_jobs_records_are_on_its_merchants_partition(stack, topic):
    stack.await_event("pageline.ready", job_id=stack.client.submit(scan("Placed")).job_id)

    for record in outside.read_records(stack.kafka, topic):
        event = outside.decode(record.value())
        assert record.key().decode() == f"{event['merchant']}/{event['job_id']}"
        assert record.partition() == DefaultPartitioner()(event["merchant"].encode(), range(6), [])
