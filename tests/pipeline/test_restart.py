import os
import signal
from contextlib import closing

from confluent_kafka import Producer

from tests.outside import eventually
from tests.s3_server import S3Server
from tests.stack import Stack, scan


def test_a_stack_on_s3_keeps_every_job_over_a_restart_and_finishes_them(tmp_path):
    lines = [f"Ledger sheet {number}" for number in range(100, 160)]
    with S3Server(tmp_path / "s3") as s3:
        with Stack(tmp_path / "data", **s3.env) as stack, closing(s3.client()) as upstream:
            data = scan("From the bucket")
            upstream.put_object(Bucket=s3.bucket, Key="inbox/demo/a1", Body=data)
            receipt = stack.receipt(stack.send_event(data, object_key="inbox/demo/a1"))
            finished = stack.client.wait(receipt["job_id"])
            under_way = stack.client.submit(scan(*lines, kind="TIFF"))
            while not (status := stack.client.status(under_way.job_id, wait=0.1)).pages_done:
                pass
            assert not status.state.ended

        with Stack(tmp_path / "data", **s3.env) as stack:
            assert stack.client.status(finished.job_id) == finished
            assert stack.client.text(finished.job_id).strip() == "From the bucket"
            assert stack.client.wait(under_way.job_id).state == "ready"
            pages = stack.client.text(under_way.job_id).split("\f")
            assert [page.strip() for page in pages] == lines
            stack.await_event("pageline.ready", job_id=under_way.job_id)
            assert len(stack.read("pageline.ready")) == 2


def test_the_ledger_writes_nothing_behind_a_hanging_transaction(stack):
    stray = Producer({"bootstrap.servers": stack.kafka, "transactional.id": "stray"})
    stray.init_transactions()
    stray.begin_transaction()
    try:
        for partition in stray.list_topics("pageline.ready").topics["pageline.ready"].partitions:
            stray.produce("pageline.ready", b"unsettled", b"demo/none", partition)
        stray.flush()
        os.kill(stack.pid("ledger"), signal.SIGTERM)
        log = stack.data / "logs/ledger.log"
        eventually(lambda: "A transaction hangs in pageline.ready" in log.read_text(), 30)
        job_id = stack.client.submit(scan("Held back")).job_id
        assert stack.client.status(job_id, wait=2).state == "queued"
    finally:
        stray.abort_transaction()
    assert stack.client.wait(job_id).state == "ready"
