"""A merchant of a test's own, who sends referrals and batches through the commands."""

import json
import secrets
import subprocess

from pageline.client import Client

PERIOD = "2030-01"


def record(**fields):
    return json.dumps({"patient": "Test Patient", "case": secrets.token_hex(8), **fields}).encode()


def pdf_text(pdf):
    return " ".join(subprocess.check_output(["pdftotext", "-", "-"], input=pdf).decode().split())


def write_manifest(folder, files, *more_rows):
    """The first file is on row 2, below the header."""
    for number, data in enumerate(files.values()):
        (folder / f"file-{number}").write_bytes(data)
    rows = [f"{name},file-{number}," for number, name in enumerate(files)]
    manifest = folder / "manifest.csv"
    manifest.write_text("\n".join(["referral_id,path,sha256", *rows, *more_rows]))
    return manifest


class Clinic:
    def __init__(self, stack, *options):
        added = stack.ask("merchant", "add", f"m{secrets.token_hex(4)}", *options)
        self.name, self._token, self._stack = added["name"], added["token"], stack
        self.client, self.http = Client(stack.url, self._token), stack.http_as(self._token)

    def close(self):
        self.client.close()
        self.http.close()

    def run(self, *arguments):
        """With the merchant's token alone."""
        return self._stack.run(*arguments, PAGELINE_TOKEN=self._token, PAGELINE_OPERATOR_TOKEN="")

    def submit(self, manifest, *options):
        """The command's result, and the JSON that it printed."""
        result = self.run("batch", "submit", manifest, "--period", PERIOD, "--json", *options)
        assert result.stdout, result.stderr
        return result, json.loads(result.stdout)

    def archive(self, data, referral_id=None, period=PERIOD, **options):
        name = referral_id or secrets.token_hex(8)
        return self.client.wait(self.client.submit_referral(data, name, period, **options).job_id)

    def get(self, job, name):
        return self.http.get(f"/v1/jobs/{job.job_id}/{name}")

    def stored(self, job):
        """The last parts of the keys of the job's objects."""
        objects = (self._stack.data / "objects").glob(f"*/{self.name}/**/*")
        return sorted(one.name for one in objects if job.job_id in str(one) and one.is_file())
