import base64
import stat
import subprocess

import pytest

from pageline.errors import SetupError
from pageline.local.data_folder import DataFolder


@pytest.fixture
def folder(tmp_path):
    folder = DataFolder(tmp_path)
    tmp_path.chmod(0o755)
    with folder.claimed():
        yield folder


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_the_master_key_is_made_once_and_kept_private(folder):
    key = folder.master_key()

    assert len(base64.urlsafe_b64decode(key)) == 32
    assert DataFolder(folder.path).master_key() == key
    assert (mode(folder.path), mode(folder.path / "master.key")) == (0o700, 0o600)


def test_data_without_its_key_never_gets_a_new_one(folder):
    folder.objects.mkdir()

    with pytest.raises(SetupError, match=r"master\.key is missing"):
        folder.master_key()
    assert not (folder.path / "master.key").exists()


def test_a_second_stack_is_refused_and_disturbs_nothing(folder):
    folder.write_client_env({"PAGELINE_TOKEN": "live"})

    with pytest.raises(SetupError, match="Another"), DataFolder(folder.path).claimed():
        pass
    assert folder.client_env.read_text() == "PAGELINE_TOKEN=live\n"


def test_the_last_runs_client_env_and_ready_files_are_cleared(tmp_path):
    folder = DataFolder(tmp_path)
    traces = [folder.client_env, folder.ready_file("ocr")]
    for trace in traces:
        trace.parent.mkdir(exist_ok=True)
        trace.touch()

    with folder.claimed():
        assert not any(trace.exists() for trace in traces)


def test_a_folder_shared_between_users_is_left_as_it_is(tmp_path):
    tmp_path.chmod(0o1777)

    with pytest.raises(SetupError, match="shared"), DataFolder(tmp_path).claimed():
        pass
    assert mode(tmp_path) == 0o1777


def test_the_store_cannot_change_under_existing_jobs(folder):
    assert folder.store("/elsewhere") == str(folder.objects)

    with pytest.raises(SetupError, match="PAGELINE_STORE"):
        folder.store("s3://bucket")


def test_a_shell_reads_client_env_back_unchanged(folder):
    inbox = "/my scans/$HOME's/inbox"
    folder.write_client_env({"PAGELINE_INBOX": inbox})

    script = '. ./client.env; printf %s "$PAGELINE_INBOX"'
    assert subprocess.check_output(["/bin/sh", "-c", script], cwd=folder.path, text=True) == inbox
