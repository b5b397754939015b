"""The reference indexer, run as a user runs it."""

import re
import subprocess
import sys
from pathlib import Path

INDEXER = Path(__file__).parents[2] / "examples/indexer.py"


class Index:
    def __init__(self, stack, file, token, *options):
        self.file, self._options = file, options
        self.env = stack.env | {"PAGELINE_TOKEN": token}

    def run(self, command, *arguments):
        return subprocess.run(
            [sys.executable, INDEXER, command, *self._options, self.file, *arguments],
            env=self.env,
            capture_output=True,
            text=True,
            timeout=200,
        )

    def follow(self):
        result = self.run("follow", "--once")
        assert result.returncode == 0, result.stderr
        return self

    def search(self, words):
        """The revision of each job that is found."""
        result = self.run("search", "--", words)
        assert result.returncode == 0, result.stderr
        hits = re.findall(r"^\S+/(\w+) revision (\d+):", result.stdout, re.MULTILINE)
        assert len(dict(hits)) == len(hits)
        return {job_id: int(revision) for job_id, revision in hits}

    def bytes_on_disk(self):
        return b"".join(path.read_bytes() for path in self.file.parent.glob(f"{self.file.name}*"))
