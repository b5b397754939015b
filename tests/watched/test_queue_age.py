from concurrent.futures import ThreadPoolExecutor

import pytest

from pageline.services import SERVICES
from tests.outside import eventually
from tests.stack import scan, sha256

AGE = "pageline_oldest_job_age_seconds"


def test_every_service_is_live_and_ready(stack):
    for service in SERVICES:
        assert stack.probe(service, "/healthz").status_code == 200
        eventually(lambda service=service: stack.probe(service, "/readyz").is_success)


def test_with_ocr_stopped_batch_admission_closes_and_opens_again_by_itself(stack, tmp_path):
    first, late = scan("first in the queue"), scan("put off")
    (tmp_path / "late.png").write_bytes(late)

    def upload(data, **query):
        return stack.http.post("/v1/jobs", params=query, content=data)

    with ThreadPoolExecutor() as threads:
        with stack.frozen("ocr"):
            accepted = upload(first, lane="batch").json()
            eventually(lambda: not stack.metric("intake", "pageline_admission_open"))
            for service in ("intake", "ledger"):
                eventually(lambda s=service: stack.metric(s, AGE, lane="batch", stage="ocr") > 3)

            refusal = upload(late, lane="batch")
            assert (refusal.status_code, refusal.json()["reason"]) == (429, "busy")
            assert 1 <= int(refusal.headers["Retry-After"]) <= 60
            promised = refusal.json()["job_id"]
            assert upload(b"unread", lane="batch", sha256=sha256(late)).json()["job_id"] == promised
            assert stack.http.get(f"/v1/jobs/{promised}").status_code == 404
            assert upload(first, lane="batch").json()["job_id"] == accepted["job_id"]

            assert [upload(scan("waiting")).status_code for _ in range(2)] == [202, 202]
            eventually(lambda: stack.ask("stages")["lanes"][0]["jobs"] == 2)
            assert upload(scan("one too many")).status_code == 429

            arguments = "submit", tmp_path / "late.png", "--lane", "batch", "--wait"
            before = stack.metric("intake", "pageline_submissions_total", outcome="put_off")
            submitting = threads.submit(stack.run, *arguments)
            eventually(
                lambda: (
                    stack.metric("intake", "pageline_submissions_total", outcome="put_off") > before
                )
            )
        submitted = submitting.result()

    assert submitted.stdout.split()[:2] == [promised, "ready"]
    assert "busy" in submitted.stderr
    eventually(lambda: stack.metric("intake", AGE) == 0)
    assert "demo" not in stack.probe("ledger", "/metrics").text


@pytest.mark.parametrize(("dead", "witness"), [("intake", "ledger"), ("ledger", "intake")])
def test_an_event_that_nobody_has_read_counts_as_queue_age(stack, s3, dead, witness):
    data, key = scan("by event"), f"inbox/demo/{dead}"
    s3.put(key, data)

    with stack.frozen(dead):
        event = stack.send_event(data, object_key=key, lane="interactive")
        eventually(lambda: stack.metric(witness, AGE, lane="interactive", stage="intake") > 3)

    job_id = stack.receipt(event)["job_id"]
    assert stack.client.wait(job_id).state == "ready"
    job = stack.read("pageline.job-state", job_id=job_id)[-1]
    assert (job["published_at"] - job["opened_at"]).total_seconds() > 3
