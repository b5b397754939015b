import subprocess
import sys
import tempfile
from pathlib import Path
from subprocess import PIPE

from pageline.storage.scratch import claim_folder, scratch_folder

HOLDER = """
import pathlib, sys
from pageline.storage.scratch import claim_folder
with claim_folder(pathlib.Path(sys.argv[1]), "ocr") as folder:
    (folder / "state").write_text("kept")
    print(flush=True)
    input()
"""


def test_replicas_get_their_own_folders_and_a_restart_gets_its_old_one(tmp_path):
    with subprocess.Popen([sys.executable, "-c", HOLDER, tmp_path], stdin=PIPE, stdout=PIPE) as old:
        old.stdout.readline()
        with claim_folder(tmp_path, "ocr") as second:
            assert second == tmp_path / "ocr-1"
            assert second.stat().st_mode & 0o777 == 0o700
        old.kill()
    with claim_folder(tmp_path, "ocr") as first:
        assert (first / "state").read_text() == "kept"


def test_temporary_files_go_to_a_folder_that_starts_and_ends_empty(tmp_path):
    (tmp_path / "tmp/left-by-a-crash").mkdir(parents=True)
    before = tempfile.gettempdir()
    with scratch_folder(tmp_path) as scratch:
        assert list(scratch.iterdir()) == []
        assert scratch.stat().st_mode & 0o777 == 0o700
        assert Path(tempfile.mkdtemp()).parent == scratch
    assert list(scratch.iterdir()) == []
    assert tempfile.gettempdir() == before
