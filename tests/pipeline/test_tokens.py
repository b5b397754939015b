import pytest

from pageline.client import ApiError, Client
from tests.outside import eventually
from tests.stack import scan, sha256


def status(stack, token, path):
    with stack.http_as(token) as http:
        return http.get(path).status_code


def test_an_index_token_reads_the_artifacts_of_its_merchants_and_nothing_else(stack, new_merchant):
    name, client = new_merchant()
    theirs, ours = (one.wait(one.submit(scan("Indexed")).job_id) for one in (client, stack.client))
    named = stack.ask("token", "add", "index", "--merchant", name)["token"]
    every = stack.ask("token", "add", "index", "--all-merchants")["token"]

    paths = [job.artifacts[0].path for job in (theirs, ours)]
    assert [status(stack, named, path) for path in paths] == [200, 404]
    assert [status(stack, every, path) for path in paths] == [200, 200]
    for rest in ("", "/source", "/metadata"):
        assert status(stack, every, f"/v1/jobs/{ours.job_id}{rest}") == 403
    assert stack.run("token", "add", "index").returncode == 1


def test_a_rotated_token_works_through_its_grace_and_a_revoked_one_never(stack):
    first = stack.ask("token", "add", "read", "--merchant", "demo")
    second = stack.ask("token", "rotate", first["token_id"])
    third = stack.ask("token", "rotate", second["token_id"], "--grace", "0")

    def answers():
        return [status(stack, one["token"], "/v1/jobs/none") for one in (first, second, third)]

    assert answers() == [404, 401, 404]
    stack.ask("token", "revoke", first["token_id"])
    assert answers() == [401, 401, 404]
    assert first["token"] not in str(stack.read("pageline.config"))


def test_a_revoked_merchants_uploads_queue_and_links_stop_until_it_is_restored(stack, new_merchant):
    name, client = new_merchant()
    link = client.link(client.wait(client.submit(scan("Before")).job_id).job_id)
    with stack.frozen("preprocessing"):
        queued = client.submit(scan("Queued")).job_id
        stack.ask("merchant", "revoke", name)

    with pytest.raises(ApiError) as refusal:
        client.submit(scan("After"))
    assert refusal.value.status == 401
    assert status(stack, None, link.path) == 410
    event = stack.send_event(b"x", merchant=name, object_key=f"inbox/{name}/x")
    assert stack.receipt(event)["reason"] == "merchant_revoked"
    assert eventually(lambda: stack.ask("jobs", "show", queued)["reason"]) == "merchant_revoked"

    with Client(stack.url, stack.ask("merchant", "restore", name)["token"]) as restored:
        stack.ask("dlq", "redrive", "--merchant", name, "--yes")
        assert restored.wait(queued).state == "ready"
    assert status(stack, None, link.path) == 410


def test_a_bootstrapped_operator_token_is_in_the_audit_trail(stack):
    token_id = sha256(stack.run("token", "bootstrap").stdout.strip().encode())[:12]

    record = stack.await_event("pageline.audit", action="token_issued", reason=token_id)
    assert (record["merchant"], record["actor"]) == ("_operators", "bootstrap")
    assert stack.run("token", "revoke", token_id).returncode == 0
