import csv
import io
import json
import shutil
from contextlib import closing
from types import SimpleNamespace

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from pageline.api.batches import Member
from pageline.audit.signing import public_pem
from tests.outside import eventually
from tests.pipeline.batching import PERIOD, Clinic, record, write_manifest
from tests.stack import scan, sha256

OFFLINE = {"PAGELINE_URL": "", "PAGELINE_TOKEN": "", "PAGELINE_OPERATOR_TOKEN": ""}
COUNTS = ("state", "expected", "archived", "duplicate", "rejected", "failed")


@pytest.fixture(scope="module")
def month(stack, tmp_path_factory):
    """A closed batch with every kind of row, and its proof."""
    folder, first, early = tmp_path_factory.mktemp("month"), record(), record()
    files = {"..": first, "a:b": scan("Please see"), "early": early, "twin": first}
    files |= {"broken": b"{not json", "empty": b"", "huge": b"%PDF-" + bytes(11 * 2**20)}
    more = "gone,nowhere,", "Ann Lee,file-0,", f"other,file-0,{'0' * 64}"
    manifest = write_manifest(folder, files, *more, "early,file-2,", "early,file-0,")
    with closing(Clinic(stack)) as clinic:
        clinic.archive(early, "early")
        result, batch = clinic.submit(manifest, "--wait")
        fetched = clinic.run("batch", "proof", batch["batch_id"], "--out", folder / "proof")
        assert fetched.returncode == 0, fetched.stderr
        (key := folder / "key.pem").write_text(clinic.run("audit", "key").stdout)
        yield SimpleNamespace(
            clinic=clinic, result=result, batch=batch, proof=folder / "proof", key=key
        )


@pytest.fixture
def proof(month, tmp_path):
    return shutil.copytree(month.proof, tmp_path / "proof")


def verify(stack, folder, key, *options):
    return stack.run("batch", "verify", folder, "--key", key, *options, **OFFLINE)


def test_every_row_is_counted_and_each_bad_one_is_named_with_its_cause(month):
    outcomes = json.loads((month.proof / "proof.json").read_text())["outcomes"]
    rows = {one["row"]: one for one in outcomes}

    assert [month.batch[name] for name in COUNTS] == ["closed", 12, 3, 2, 7, 0]
    assert month.result.returncode == 1
    assert (rows[5]["original"], rows[12]["original"]) == (rows[2]["job_id"], rows[4]["job_id"])
    for line in (
        "12 rows, 6 to upload",
        f"Row 5 (twin): duplicate of job {rows[2]['job_id']}",
        "Row 6 (broken): rejected: malformed: not JSON at line 1",
        "Row 7 (empty): rejected: empty",
        "Row 8 (huge): rejected: too_large",
        "Row 9 (gone): rejected: object_missing: There is no file 'nowhere'",
        "Row 10: rejected: invalid_identifier",
        "Row 11 (other): rejected: checksum_mismatch",
        "Row 13 (early): rejected: conflict",
    ):
        assert line in month.result.stderr
    assert "Ann" not in json.dumps(outcomes)


def test_the_proof_verifies_offline_and_closing_is_one_event(stack, month):
    result = verify(stack, month.proof, month.key)

    assert result.returncode == 0, result.stderr
    assert "12 expected = 3 archived + 2 duplicate + 7 rejected + 0 failed" in result.stdout
    assert "Archives: 3 files have their checksums" in result.stdout
    names = sorted(file.name for file in (month.proof / "archives").iterdir())
    assert names == ["000002-__.pdf", "000003-a_b.pdf", "000004-early.pdf"]
    events = stack.read("pageline.batches", batch_id=month.batch["batch_id"])
    assert [event["state"] for event in events] == ["open", "closed"]


def test_one_changed_byte_of_an_archive_fails_the_proof(stack, month, proof):
    archive = proof / "archives" / "000003-a_b.pdf"
    data = bytearray(archive.read_bytes())
    data[len(data) // 2] ^= 1
    archive.write_bytes(data)

    result, partly = (verify(stack, proof, month.key, *more) for more in ([], ["--no-archives"]))

    assert result.returncode == 1
    assert "archive was changed: row 3 (a:b)" in result.stderr
    assert (partly.returncode, "Archives: NOT checked" in partly.stdout) == (0, True)
    month.clinic.run("batch", "proof", month.batch["batch_id"], "--out", proof)
    assert verify(stack, proof, month.key).returncode == 0


def test_one_changed_audit_record_fails_the_proof_and_the_chain(stack, month, proof):
    export = proof / "audit.jsonl"
    check = "audit", "check", export, "--key", month.key
    assert stack.run(*check, **OFFLINE).returncode == 0
    export.write_text(export.read_text().replace('"started"', '"retried"', 1))

    for result in (verify(stack, proof, month.key), stack.run(*check, **OFFLINE)):
        assert (result.returncode, "Record 3 was changed" in result.stderr) == (1, True)


def test_only_the_right_key_from_outside_the_folder_will_do(stack, month, proof, tmp_path):
    (other := tmp_path / "other.pem").write_bytes(public_pem(Ed25519PrivateKey.generate()))

    assert verify(stack, proof, other).returncode == 1
    inside = verify(stack, proof, shutil.copy(month.key, proof))
    assert (inside.returncode, "inside the folder" in inside.stderr) == (2, True)


def test_the_trail_is_filtered_exported_and_checked(stack, month):
    clinic, batch_id = month.clinic, month.batch["batch_id"]
    job_id = json.loads((month.proof / "proof.json").read_text())["outcomes"][0]["job_id"]

    of_job = stack.ask("audit", "list", "--merchant", clinic.name, "--job", job_id)
    export = clinic.run("audit", "export", "--format", "csv", "--batch", batch_id)

    actions = ["accepted", "started", "archived", "deleted", "downloaded"]
    assert [one["action"] for one in of_job] == actions
    assert of_job[0]["actor"] == of_job[-1]["actor"] != of_job[2]["actor"] == "pageline"
    rows = list(csv.DictReader(io.StringIO(export.stdout)))
    assert [row["action"] for row in rows] == ["batch_sealed", "batch_closed"]
    assert f"{clinic.name} is whole" in clinic.run("audit", "check", "--key", month.key).stdout
    assert clinic.run("audit", "list", "--merchant", "demo").returncode == 1


def test_an_operator_sees_any_batch_and_another_merchant_does_not(stack, month):
    batch_id, operator = month.batch["batch_id"], {"PAGELINE_TOKEN": ""}

    listed = stack.run("batch", "list", "--merchant", month.clinic.name, **operator)
    shown = stack.run("batch", "status", batch_id, "--json", **operator)

    assert batch_id in listed.stdout
    assert json.loads(shown.stdout) == month.batch
    assert [one.batch_id for one in month.clinic.client.batches()] == [batch_id]
    assert stack.http.get(f"/v1/batches/{batch_id}/proof").status_code == 404


def test_a_submit_that_was_cut_short_sends_only_the_rest(new_clinic, tmp_path):
    clinic, files = new_clinic(), {name: record() for name in "abc"}
    members = [Member(row, name, sha256(files[name])) for row, name in enumerate(files, 2)]
    sealed = clinic.client.seal_batch(PERIOD, members)
    clinic.archive(files["b"], "b")

    result, batch = clinic.submit(write_manifest(tmp_path, files), "--wait")

    assert "3 rows, 2 to upload" in result.stderr
    assert (result.returncode, batch["batch_id"], batch["archived"]) == (0, sealed.batch_id, 3)


def test_a_canary_stops_at_a_bad_sample_and_measures_a_good_one(stack, new_clinic, tmp_path):
    clinic, files = new_clinic(), {f"r{number}": record() for number in range(6)}

    bad, _ = clinic.submit(write_manifest(tmp_path, files | {"r4": b"{"}), "--canary", 2)

    assert (bad.returncode, "Row 6 (r4): rejected: malformed" in bad.stderr) == (1, True)
    jobs = stack.ask("jobs", "list", "--merchant", clinic.name)
    assert sorted(job["referral_id"] for job in jobs) == ["r1", "r4"]
    assert clinic.client.batches() == []

    mended = files | {"r4": scan("Please see")}
    good, batch = clinic.submit(write_manifest(tmp_path, mended), "--canary", 2, "--wait")

    sample = [clinic.archive(mended[name], name) for name in ("r1", "r4")]
    assert (good.returncode, batch["archived"]) == (0, 6)
    assert batch["canary"]["p95_render_ms"] == max(job.render_ms for job in sample) > 0
    assert batch["canary"]["peak_scratch_bytes"] == sample[1].scratch_bytes > 0


def await_reason(clinic, batch, words):
    def reasons():
        found = clinic.client.batch(batch["batch_id"])
        assert found.state == "open"
        return [reason for reason in found.waiting_for if words in reason]

    return eventually(reasons)[0]


def test_a_member_that_is_still_at_work_keeps_the_batch_open(stack, new_clinic, tmp_path):
    clinic = new_clinic()
    with stack.frozen("cleanup"):
        with stack.frozen("publisher"):
            _, batch = clinic.submit(write_manifest(tmp_path, {"slow": scan("Slow")}))
            await_reason(clinic, batch, "publisher")
            status = clinic.run("batch", "status", batch["batch_id"]).stdout
            early = clinic.run("batch", "proof", batch["batch_id"], "--out", tmp_path / "proof")
        await_reason(clinic, batch, "cleanup")

    assert "1 waiting for publisher" in status
    assert status.split()[-4::3] == ["2", "publisher"]
    assert (early.returncode, "still open: 1 waiting" in early.stderr) == (1, True)
    assert "closed" in clinic.run("batch", "status", batch["batch_id"], "--wait").stdout


@pytest.mark.parametrize("way_out", ["deleted", "written off"])
def test_a_scratch_file_keeps_the_batch_open(stack, new_clinic, tmp_path, way_out):
    clinic, left = new_clinic(), stack.data / "state" / "publisher-0" / "tmp" / "left"

    def closes():
        return eventually(lambda: clinic.client.batch(batch["batch_id"]).state == "closed")

    left.write_text("A page")
    try:
        _, batch = clinic.submit(write_manifest(tmp_path, {"one": record()}))
        eventually(lambda: clinic.client.batch(batch["batch_id"]).archived)
        holder = await_reason(clinic, batch, "files in publisher-0").split()[3]
        status = clinic.run("batch", "status", batch["batch_id"]).stdout
        assert f"temporary files in {holder} are not yet deleted" in status
        if way_out == "written off":
            with stack.frozen("publisher"):
                assert stack.run("batch", "write-off", holder).returncode == 0
                closes()
            noted = stack.ask("audit", "list", "--merchant", "_operators")[-1]
            assert (noted["action"], noted["reason"]) == ("scratch_written_off", holder)
    finally:
        left.unlink()
    closes()
