import os
import signal
import socket
import stat
import subprocess
import sys
import time
from contextlib import contextmanager

import httpx

from pageline.local.ports import LOOPBACK
from pageline.services import SERVICES
from tests.stack import LEAN

OLD_CLIENT_ENV = {"PAGELINE_KAFKA": "not-an-address", "PAGELINE_TOKEN": "pl_old"}


def up_command(data, *options):
    return [sys.executable, "-m", "pageline", "up", "--data", str(data), *options]


def run_up(data, *options):
    return subprocess.run(up_command(data, *options), capture_output=True, text=True, timeout=120)


@contextmanager
def started(data):
    env = os.environ | OLD_CLIENT_ENV | LEAN
    command = up_command(data, "--port", "0")
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as up:
        try:
            assert "ready" in up.stdout.readline()
            yield up, dict(line.split("=", 1) for line in (data / "client.env").read_text().split())
        finally:
            up.kill()


def status_of_an_unknown_job(client):
    headers = {"Authorization": f"Bearer {client['PAGELINE_TOKEN']}"}
    url = f"{client['PAGELINE_URL']}/v1/jobs/none"
    return httpx.get(url, headers=headers, trust_env=False).status_code


def pids(data):
    return {file.stem: int(file.read_text()) for file in data.glob("run/*.pid")}


def test_a_killed_stack_starts_again_as_it_was_and_stops_cleanly(tmp_path):
    with started(tmp_path) as (_, first):
        assert status_of_an_unknown_job(first) == 404
        assert stat.S_IMODE((tmp_path / "client.env").stat().st_mode) == 0o600
        assert pids(tmp_path).keys() == {"kafka", *SERVICES}

    with started(tmp_path) as (up, second):
        assert second == first
        assert status_of_an_unknown_job(second) == 404

        up.send_signal(signal.SIGTERM)
        time.sleep(0.05)
        up.send_signal(signal.SIGINT)
        assert up.wait() == 0
        assert pids(tmp_path) == {}


def test_a_taken_port_is_a_clear_error(tmp_path):
    with socket.create_server((LOOPBACK, 0)) as taken:
        port = taken.getsockname()[1]
        result = run_up(tmp_path, "--port", str(port))

    assert result.returncode != 0
    assert f"Port {port} is taken" in result.stderr
    assert "Traceback" not in result.stderr


def test_a_services_set_up_fault_is_shown_and_stops_the_stack(tmp_path):
    (tmp_path / "master.key").write_text("damaged")

    result = run_up(tmp_path, "--port", "0")

    assert result.returncode != 0
    assert "cannot start. Set PAGELINE_MASTER_KEY" in result.stderr
    assert pids(tmp_path) == {}
    assert not (tmp_path / "client.env").exists()
