from concurrent.futures import ThreadPoolExecutor

import pytest

from pageline.client import ApiError, Client
from tests.outside import eventually
from tests.stack import scan, sha256


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "TIFF", "PDF"])
def test_a_scan_becomes_text(stack, kind):
    answer = stack.http.post("/v1/jobs", content=scan("Invoice total 1250", kind=kind))

    assert answer.status_code == 202
    assert stack.http.get(answer.headers["Location"]).json()["job_id"] == answer.json()["job_id"]
    job = stack.client.wait(answer.json()["job_id"])
    assert (job.state, job.revision, job.page_count) == ("ready", 1, 1)
    assert job.accepted_at <= job.started_at <= job.ocr_finished_at <= job.published_at
    assert stack.client.text(job.job_id).strip() == "Invoice total 1250"


def test_pages_come_out_in_order_and_their_temporary_objects_go(stack):
    lines = [f"Delivery sheet {number}" for number in range(101, 113)]

    job = stack.client.wait(stack.client.submit(scan(*lines, kind="TIFF"), lane="batch").job_id)

    assert [page.strip() for page in stack.client.text(job.job_id).split("\f")] == lines
    stored = stack.box(job.job_id)
    eventually(lambda: not list(stored.glob("work/*")))
    assert list(stored.glob("source-*"))


def test_a_multipart_file_is_typed_by_its_content_and_kept_whole(stack):
    data = scan("Named wrongly")

    answer = stack.http.post("/v1/jobs", files={"file": ("a.exe", data, "text/plain")})

    source = stack.http.get(answer.headers["Location"] + "/source")
    assert (source.content, source.headers["Content-Type"]) == (data, "image/png")


def test_racing_repeats_make_one_job_and_one_ready_event(stack):
    data = scan("Sent many times")

    with ThreadPoolExecutor(8) as threads:
        answers = list(threads.map(stack.client.submit, [data] * 8))
    job = stack.client.wait(answers[0].job_id)
    late = stack.client.submit(data)

    assert {answer.job_id for answer in answers} == {job.job_id}
    assert sum(not answer.duplicate for answer in answers) == 1
    assert (late.job_id, late.state, late.duplicate) == (job.job_id, "ready", True)
    stack.client.wait(stack.client.submit(scan("A later job")).job_id)
    assert len(stack.read("pageline.ready", job_id=job.job_id)) == 1


def test_an_idempotency_key_names_one_file(stack):
    data = scan("First")
    first = stack.client.submit(data, idempotency_key="order 7")

    assert stack.client.submit(data, idempotency_key="order 7").job_id == first.job_id
    with pytest.raises(ApiError) as refusal:
        stack.client.submit(scan("Second"), idempotency_key="order 7")
    assert (refusal.value.status, refusal.value.reason) == (409, "conflict")


PDF = b"%PDF-1.7"


def endless():
    yield b"%PDF-1.7\n"
    yield from [bytes(100_000)] * 25


@pytest.mark.parametrize(
    ("request_options", "status", "reason"),
    [
        ({"content": b""}, 422, "empty"),
        ({"content": b"plain words"}, 415, "unsupported_type"),
        ({"content": bytes(2_000_001)}, 413, "too_large"),
        ({"content": endless()}, 413, "too_large"),
        ({"files": {"file": bytes(2_000_001)}}, 413, "too_large"),
        ({"content": PDF, "params": {"sha256": "0" * 64}}, 422, "checksum_mismatch"),
        ({"content": PDF, "headers": {"X-Correlation-ID": "a b"}}, 400, "invalid_identifier"),
        ({"content": PDF, "headers": {"Pageline-Metadata": "[1]"}}, 400, "invalid_metadata"),
        ({"content": PDF, "params": {"lane": "fast"}}, 400, None),
        ({"files": {"file": PDF}, "data": {"lane": "batch"}}, 400, None),
        ({"files": [("a", b"%PDF-1.7"), ("b", b"%PDF-1.6")]}, 400, None),
    ],
)
def test_a_refusal_is_a_problem_with_a_reason(stack, request_options, status, reason):
    answer = stack.http.post("/v1/jobs", **request_options)

    assert (answer.status_code, answer.json()["reason"]) == (status, reason)
    assert answer.headers["Content-Type"] == "application/problem+json"


def test_a_broken_document_is_rejected_and_dead_lettered(stack):
    sent = stack.client.submit(b"%PDF-1.7\nSECRET and no more", correlation_id="trace-9")

    job = stack.client.wait(sent.job_id)

    assert (job.state, job.reason) == ("rejected", "malformed")
    letter = stack.await_event("pageline.dead-letter", job_id=job.job_id)
    assert (letter["reason"], letter["correlation_id"]) == ("malformed", "trace-9")
    assert "SECRET" not in str(letter)
    assert stack.http.get(f"/v1/jobs/{job.job_id}/text").status_code == 409


def test_a_job_belongs_to_its_merchant(stack, other_token):
    data = scan("Private")
    ours = stack.client.submit(data)

    with Client(stack.url, other_token) as other:
        with pytest.raises(ApiError) as refusal:
            other.status(ours.job_id)
        assert other.submit(data).job_id not in (ours.job_id, sha256(data)[:32])
    assert refusal.value.status == 404
    for token, status in (None, 401), ("pl_x", 401), (stack.env["PAGELINE_OPERATOR_TOKEN"], 403):
        with stack.http_as(token) as http:
            assert http.get(f"/v1/jobs/{ours.job_id}/text").status_code == status
    assert stack.http.post("/v1/merchants", json={"name": "mine"}).status_code == 403


def test_nothing_of_a_document_is_on_disk_in_the_clear(stack):
    sent = stack.client.submit(scan("Zanzibar"), metadata={"note": "Quetzal"})
    stack.client.wait(sent.job_id)

    assert "Zanzibar" in stack.client.text(sent.job_id)
    assert stack.client.metadata(sent.job_id) == {"note": "Quetzal"}
    for file in stack.box(sent.job_id).glob("*"):
        stored = file.read_bytes() if file.is_file() else b""
        assert not any(mark in stored for mark in (b"Zanzibar", b"Quetzal", b"IHDR", b"%PDF"))


def test_the_api_describes_itself(stack):
    described = stack.http.get("/openapi.json").json()

    assert "202" in described["paths"]["/v1/jobs"]["post"]["responses"]
