import subprocess
import sys
from pathlib import Path

from pageline.documents.samples import draw_samples


def test_the_command_and_the_function_draw_the_same_bytes(tmp_path):
    command = [sys.executable, "-m", "pageline.documents.samples", tmp_path / "first"]
    printed = subprocess.check_output(command, text=True).splitlines()
    drawn = draw_samples(tmp_path / "second")
    assert {path.suffix for path in drawn} == {".png", ".jpg", ".tif", ".pdf"}
    assert [Path(line).read_bytes() for line in printed] == [path.read_bytes() for path in drawn]
