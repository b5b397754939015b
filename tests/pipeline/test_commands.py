import json
import subprocess

import pytest

from pageline.local.ports import kept_port
from tests.outside import eventually
from tests.stack import PAGELINE, scan


def test_submit_writes_results_and_reports_refusals(stack, tmp_path):
    good, empty, out = tmp_path / "Reçu 1.tif", tmp_path / "empty.pdf", tmp_path / "out"
    good.write_bytes(scan("First sheet", "Second sheet", kind="TIFF"))
    empty.touch()

    result = stack.run("submit", good, empty, "--wait", "--out", out)

    assert result.returncode == 1
    assert (out / "Reçu 1.tif.txt").read_text().split() == ["First", "sheet", "Second", "sheet"]
    assert (out / "Reçu 1.tif.pdf").read_bytes().startswith(b"%PDF")
    refused = json.loads((out / "empty.pdf.json").read_text())
    assert (refused["state"], refused["reason"]) == ("rejected", "empty")
    job_id = json.loads((out / "Reçu 1.tif.json").read_text())["job_id"]
    again = stack.run("submit", good, "--wait")
    assert (again.returncode, again.stdout.split()[:2]) == (0, [job_id, "ready"])
    assert json.loads(stack.run("status", job_id, "--json").stdout)["page_count"] == 2
    assert "2 of 2" in stack.run("status", job_id).stdout


def test_a_wrong_token_is_a_plain_message(stack):
    result = stack.run("status", "0" * 32, PAGELINE_TOKEN="pl_wrong")

    assert (result.returncode, result.stderr) == (1, "Error: Send a valid bearer token.\n")


def service_settings(stack, tmp_path):
    return {
        "PAGELINE_STORE": str(stack.data / "objects"),
        "PAGELINE_MASTER_KEY": (stack.data / "master.key").read_text().strip(),
        "PAGELINE_STATE_DIR": str(tmp_path / "state"),
    }


@pytest.mark.parametrize(
    ("setting", "value", "message"),
    [("PARTITIONS", "7", "has 6 partitions, not 7"), ("STORE", "new", "another object store")],
)
def test_a_service_refuses_topics_that_do_not_fit(stack, tmp_path, setting, value, message):
    changed = {f"PAGELINE_{setting}": str(tmp_path / value) if setting == "STORE" else value}

    result = stack.run("serve", "ledger", **service_settings(stack, tmp_path) | changed)

    assert result.returncode == 78
    assert message in result.stderr


def test_a_location_resolves_at_once_on_another_replica(stack, tmp_path):
    port, ready = kept_port(tmp_path / "port"), tmp_path / "ready"
    config = tmp_path / "pageline.toml"
    config.write_text(f'port = {port}\nready_file = "{ready}"\n')
    env = stack.env | service_settings(stack, tmp_path) | {"PAGELINE_CONFIG": str(config)}
    with subprocess.Popen([*PAGELINE, "serve", "intake"], env=env) as replica:
        try:
            eventually(ready.exists)
            with stack.frozen("ledger"):
                location = stack.http.post("/v1/jobs", content=scan("Early")).headers["Location"]
                answer = stack.http.get(f"http://127.0.0.1:{port}{location}")
        finally:
            replica.terminate()

    assert (answer.status_code, answer.json()["state"]) == (200, "queued")
    assert replica.returncode == 0
