import json

import pytest

from tests.outside import eventually
from tests.pipeline.batching import record
from tests.pipeline.indexing import Index
from tests.stack import scan


@pytest.fixture(scope="module")
def token(stack):
    return stack.ask("token", "add", "index", "--all-merchants")["token"]


@pytest.fixture
def new_index(stack, token, tmp_path):
    return lambda merchant, name="a.db": Index(
        stack, tmp_path / name, token, "--merchant", merchant
    )


def test_the_index_follows_reprocessing_withdrawal_replay_and_a_second_sending(
    stack, token, new_merchant, new_index
):
    (name, client), data = new_merchant(), scan("Patient has quixotic symptoms")
    event = stack.send_event(data, merchant=name, object_key=stack.put_in_inbox(data, name))
    job = client.wait(stack.receipt(event)["job_id"])
    kept = client.wait(client.submit(scan("Patient is NOT well")).job_id).job_id
    index, job_id = new_index(name).follow(), job.job_id
    assert index.search("patient") == {job_id: 1, kept: 1}
    assert index.search("patient NOT") == index.search('"well* (is') == {kept: 1}
    for syntax in ("well OR quixotic", "text:well", "pat*", '"', " ", "'; DROP TABLE jobs; --"):
        assert index.search(syntax) == {}

    stack.ask("reprocess", job_id)
    stack.await_event("pageline.ready", job_id=job_id, revision=2)
    assert index.follow().search("quixotic") == {job_id: 2}
    assert b"uixotic" in index.bytes_on_disk()
    with stack.http_as(token) as http:
        assert http.get(job.artifacts[0].path).status_code == 200
        client.withdraw(job_id)
        assert http.get(job.artifacts[0].path).status_code == 410
    assert index.follow().search("patient") == {kept: 1}
    assert b"uixotic" not in index.bytes_on_disk()
    assert index.file.stat().st_mode & 0o077 == 0

    stack.inbox_path(event["object_key"]).write_bytes(data)
    stages = ("preprocessing", "ocr", "validation", "publisher", "cleanup")
    with stack.http_as(stack.env["PAGELINE_OPERATOR_TOKEN"]) as operator:
        for topic in ("intake", "facts", *(f"{stage}.batch" for stage in stages)):
            request = {"topic": f"pageline.{topic}", "merchant": name}
            lines = operator.post("/v1/operator/replay", json=request).text.splitlines()
            assert json.loads(lines[-1]) == "end"
    client.wait(client.submit(scan("Behind the replay"), lane="batch").job_id)
    for one in (index, new_index(name, "rebuilt.db")):
        assert one.follow().search("patient") == {kept: 1}
        assert b"uixotic" not in one.bytes_on_disk()

    client.wait(client.submit(data).job_id)
    assert index.follow().search("quixotic") == {job_id: 3}


def test_a_revoked_merchants_text_waits_and_a_referral_with_no_text_is_passed(
    stack, new_clinic, new_index
):
    clinic = new_clinic()
    job = clinic.archive(record(note="Please see"))
    stack.ask("merchant", "set", clinic.name, "--delete-source")
    eventually(lambda: len(clinic.archive(record(note="Only a report")).artifacts) == 1)
    stack.ask("merchant", "revoke", clinic.name)
    index = new_index(clinic.name)

    waiting = index.run("follow", "--once")
    assert (waiting.returncode, "HTTP 403" in waiting.stderr) == (1, True)
    stack.ask("merchant", "restore", clinic.name)
    assert index.follow().search("please see") == {job.job_id: 1}
