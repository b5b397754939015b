import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.outside import eventually
from tests.pipeline.batching import PERIOD, record
from tests.stack import scan

STAGES = ["preprocessing", "ocr", "validation", "publisher", "cleanup"]


def stored(stack, job_id):
    return [path for path in (stack.data / "objects").rglob("*") if job_id in str(path)]


@pytest.mark.parametrize("stage", STAGES)
def test_withdrawal_at_any_stage_leaves_nothing(stack, stage):
    with stack.frozen(stage):
        job_id = stack.client.submit_referral(scan(stage), f"at-{stage}", "2030-01").job_id
        eventually(lambda: stack.read(f"pageline.{stage}.batch", job_id=job_id))
        assert stack.client.withdraw(job_id).state == "withdrawn"
        for name in ("text", "source", "metadata", "report"):
            assert stack.http.get(f"/v1/jobs/{job_id}/{name}").status_code == 410

    stack.await_event("pageline.audit", job_id=job_id, action="deleted", reason="everything")
    eventually(lambda: not stored(stack, job_id))
    assert stack.read("pageline.ready", job_id=job_id)[-1]["deleted"] == "withdrawn"


def test_no_replay_revives_a_withdrawn_job_but_sending_it_again_does(stack, new_merchant):
    (name, client), data = new_merchant(), scan("Withdrawn")
    event = stack.send_event(data, merchant=name, object_key=stack.put_in_inbox(data, name))
    job_id = client.wait(stack.receipt(event)["job_id"]).job_id
    assert stack.run("withdraw", job_id).returncode == 1
    assert stack.run("withdraw", job_id, "--operator").returncode == 0
    eventually(lambda: not stored(stack, job_id))

    stack.inbox_path(event["object_key"]).write_bytes(data)
    for topic in ("intake", "facts", *(f"{stage}.batch" for stage in STAGES)):
        request = {"topic": f"pageline.{topic}", "merchant": name}
        with stack.http_as(stack.env["PAGELINE_OPERATOR_TOKEN"]) as operator:
            lines = operator.post("/v1/operator/replay", json=request).text.splitlines()
        assert json.loads(lines[-1]) == "end"
    client.wait(client.submit(scan("Behind the replay"), lane="batch").job_id)
    assert (client.status(job_id).state, stored(stack, job_id)) == ("withdrawn", [])

    again = client.submit(data)
    assert (again.job_id, again.duplicate, again.state) == (job_id, False, "queued")
    assert client.wait(job_id).revision == 2
    assert stack.run("verify", "--merchant", name).returncode == 0


def test_a_correction_that_overtakes_a_withdrawal_goes_with_it_though_the_ledger_lags(
    stack, new_clinic, tmp_path
):
    clinic = new_clinic()
    job_id = clinic.archive(record(), "A").job_id
    admission = stack.box(job_id, clinic.name).with_name(f"{job_id}-u2") / "admission"

    def withdrawals():
        facts = stack.read("pageline.facts", job_id=job_id)
        return [fact for fact in facts if list(fact["body"]) == ["upload"]]

    with ThreadPoolExecutor() as threads, stack.frozen("ledger"):
        clinic.client.submit_referral(record(), "A", PERIOD, correction=True)
        # Hidden, as it is from a withdrawal that looked a moment before it was stored.
        hidden = admission.rename(tmp_path / "admission")
        answer = threads.submit(clinic.client.withdraw, job_id)
        eventually(withdrawals)
        hidden.rename(admission)
        eventually(lambda: answer.done() or len(withdrawals()) == 2)

    eventually(lambda: clinic.client.status(job_id).state == "withdrawn", 30)
    eventually(lambda: not stored(stack, job_id))
