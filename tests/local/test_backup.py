import base64
import io
import os
import re
import shutil
import subprocess
import sys
import tarfile
from datetime import UTC, datetime
from pathlib import Path

import pytest
from click.testing import CliRunner

from pageline.cli.main import main
from pageline.local.sealed_stream import SealingWriter
from tests.pipeline.batching import PERIOD, record
from tests.stack import Stack

KEY = base64.urlsafe_b64encode(bytes(32)).decode()
SMALL = {"PAGELINE_PARTITIONS": "1", "PAGELINE_WORKERS": "1", "PAGELINE_RESERVED_WORKERS": "0"}


def pageline(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def run_documented_step(number, stack, **env):
    page = (Path(__file__).parents[2] / "docs/backup.md").read_text()
    script = re.findall(r"```sh\n(.*?)```", page.split("## Withdraw and")[1], re.DOTALL)[number]
    env |= {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    subprocess.run(["sh", "-ec", script], env=stack.env | env, cwd=stack.data.parent, check=True)


def test_a_restored_stack_verifies_and_withdraws_again_as_documented(tmp_path):
    file = tmp_path / "monday.backup"
    with Stack(tmp_path / "data", **SMALL) as live:
        sent = [live.client.submit_referral(record(), name, PERIOD) for name in "ab"]
        kept, gone = (live.client.wait(job.job_id).job_id for job in sent)
        token = live.ask("token", "add", "operate")
        assert "is running" in pageline("backup", file, "--data", live.data).output
        assert live.ask("doctor", "topics", "keys", "--data", live.data)["faults"] == 0
        # The folder as a power cut would leave it, which saves this test a third start.
        with live.frozen("kafka"):
            skipped = shutil.ignore_patterns("state", "*.port", "~staging", "probes", "work")
            shutil.copytree(live.data, tmp_path / "stopped", ignore=skipped)
        since = datetime.now(UTC).isoformat()
        live.ask("token", "revoke", token["token_id"])
        live.client.withdraw(gone)
        live.await_event("pageline.audit", action="token_revoked")
        run_documented_step(0, live, SINCE=since)

    assert pageline("backup", file, "--data", tmp_path / "stopped").exit_code == 0
    assert pageline("restore", file, "--data", tmp_path / "restored").exit_code == 0
    with Stack(tmp_path / "restored", **SMALL) as restored, restored.http_as(token["token"]) as old:
        restored.ask("merchant", "set", "demo", "--retention", "1s")
        verified = restored.ask("verify")
        assert (verified["jobs"], verified["mismatches"]) == (2, [])
        assert restored.client.status(gone).state == "ready"
        assert old.get("/v1/operator/jobs").status_code == 200
        run_documented_step(1, restored)
        assert [restored.client.status(one).state for one in (kept, gone)] == ["ready", "withdrawn"]
        assert old.get("/v1/operator/jobs").status_code == 401
        assert restored.run("audit", "check").returncode == 0


@pytest.fixture
def backup(tmp_path):
    (tmp_path / "data/kafka").mkdir(parents=True)
    (tmp_path / "data/kafka/log").write_bytes(b"Jane Doe" * 100_000)
    (tmp_path / "data/master.key").write_text(KEY)
    assert pageline("backup", tmp_path / "file", "--data", tmp_path / "data").exit_code == 0
    return tmp_path / "file"


def test_a_backup_is_private_and_replaces_nothing(backup, tmp_path):
    before = backup.read_bytes()

    assert {path.stat().st_mode & 0o777 for path in tmp_path.glob("file*")} == {0o600}
    assert b"Jane Doe" not in before
    assert "is taken" in pageline("backup", backup, "--data", tmp_path / "data").output
    assert "not empty" in pageline("restore", backup, "--data", tmp_path / "data").output
    assert backup.read_bytes() == before


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[:-56],
        lambda data: data[:400_000],
        lambda data: data[:400_000] + bytes([data[400_000] ^ 1]) + data[400_001:],
        lambda data: data + b"x",
    ],
)
def test_a_damaged_backup_leaves_nothing(backup, tmp_path, damage):
    backup.write_bytes(damage(backup.read_bytes()))

    assert "damaged" in pageline("restore", backup, "--data", tmp_path / "new").output
    assert not list(tmp_path.glob("new/*"))


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("../outside", tarfile.REGTYPE),
        ("{folder}/outside", tarfile.REGTYPE),
        ("master.key", tarfile.REGTYPE),
        ("objects", tarfile.SYMTYPE),
        ("objects", tarfile.LNKTYPE),
    ],
)
def test_an_entry_that_is_not_a_plain_file_inside_is_refused(backup, tmp_path, name, kind):
    member, packed = tarfile.TarInfo(name.format(folder=tmp_path)), io.BytesIO()
    member.type, member.linkname = kind, str(tmp_path / "data")
    with tarfile.open(fileobj=packed, mode="w") as archive:
        archive.addfile(member)
    with backup.open("wb") as file:
        sealed = SealingWriter(file, bytes(32))
        sealed.write(packed.getvalue())
        sealed.finish()

    assert "never writes" in pageline("restore", backup, "--data", tmp_path / "new").output
    assert not [*tmp_path.glob("new/*"), *tmp_path.glob("outside")]
