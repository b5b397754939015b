import json
import secrets

import pytest

from pageline.client import ApiError
from tests.outside import eventually
from tests.stack import scan, sha256


def record(**fields):
    return json.dumps({"patient": "Test Patient", "case": secrets.token_hex(8), **fields}).encode()


def archive(client, data, referral_id=None, period="2030-01", **options):
    job = client.submit_referral(data, referral_id or secrets.token_hex(8), period, **options)
    return client.wait(job.job_id)


def test_a_record_and_a_scan_are_archived_and_their_batch_closes(stack):
    files = {"a": record(), "b": scan("Please see this patient"), "empty": b""}
    files = {f"{name}{secrets.token_hex(4)}": data for name, data in files.items()}
    members = [
        {"row": row, "referral_id": name, "sha256": sha256(data)}
        for row, (name, data) in enumerate(files.items())
    ]
    batch = stack.http.post("/v1/batches", json={"period": "2030-01", "members": members}).json()
    *good, bad = files

    jobs = [archive(stack.client, files[name], name) for name in good]
    with pytest.raises(ApiError):
        stack.client.submit_referral(b"", bad, "2030-01", batch_id=batch["batch_id"])

    assert [[one.name for one in job.artifacts] for job in jobs] == [
        ["text", "report"],
        ["text", "words", "pdf", "report"],
    ]
    path = f"/v1/batches/{batch['batch_id']}"
    eventually(lambda: stack.http.get(path).json()["state"] == "closed")
    outcomes = stack.http.get(f"{path}/proof").json()["outcomes"]
    assert [one["outcome"] for one in outcomes] == ["archived", "archived", "rejected"]
    report = stack.http.get(jobs[0].artifacts[-1].path).content
    assert sha256(report) == outcomes[0]["archive_sha256"]


def test_an_archived_referral_changes_only_by_a_correction(stack):
    name, first, second = secrets.token_hex(8), record(), record()
    assert archive(stack.client, b"{not json", name).reason == "malformed"
    job = archive(stack.client, first, name)

    with pytest.raises(ApiError, match="correction"):
        archive(stack.client, second, name)
    assert archive(stack.client, first).failure.original == job.job_id
    corrected = archive(stack.client, second, name, correction=True)

    assert (job.revision, corrected.revision, corrected.job_id) == (1, 2, job.job_id)
    assert sha256(stack.http.get(job.artifacts[-1].path).content) == job.artifacts[-1].sha256
