import asyncio
import os
import resource
import signal
import subprocess
import sys
from functools import partial

import pytest

from pageline.errors import OutageError, Reason, RejectError, RetryError, ReviewError, SetupError
from pageline.workers.pool import Claim, WorkerPool
from tests.workers import misbehaviour

MIB = 1024 * 1024


def new_pool(tmp_path, size=1, **options):
    return WorkerPool(size, timeout=60, memory_bytes=256 * MIB, scratch=tmp_path / "s", **options)


@pytest.fixture
async def pool(tmp_path):
    async with new_pool(tmp_path) as pool:
        yield pool


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.02)


def is_dead(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True).stdout
    return state.strip()[:1] in (b"", b"Z")


async def pids_in(file):
    await until(file.exists)
    return [int(pid) for pid in file.read_text().split()]


async def test_calls_reuse_one_child_and_carry_large_values(pool):
    assert await pool.call(os.getpid) == await pool.call(os.getpid) != os.getpid()
    assert await pool.call(bytes.upper, b"ab" * 4 * MIB) == b"AB" * 4 * MIB


async def test_calls_run_in_the_order_they_came(pool, tmp_path):
    log = tmp_path / "log"
    await asyncio.gather(*(pool.call(misbehaviour.append, log, letter) for letter in "abcdefgh"))
    assert log.read_text() == "abcdefgh"


async def test_a_stuck_call_does_not_hold_up_the_other_child(tmp_path):
    async with new_pool(tmp_path, size=2) as pool:
        stuck = asyncio.create_task(pool.call(misbehaviour.hang_with_a_child, tmp_path / "pids"))
        pids = await pids_in(tmp_path / "pids")
        assert await pool.call(os.getpid) not in pids
    with pytest.raises(asyncio.CancelledError):
        await stuck
    await until(lambda: all(map(is_dead, pids)))
    assert list((tmp_path / "s").iterdir()) == []


async def test_a_job_error_passes_through(pool):
    with pytest.raises(RejectError, match="encrypted: needs a password"):
        await pool.call(misbehaviour.raise_error, RejectError(Reason.ENCRYPTED, "needs a password"))


async def test_neither_output_nor_messages_leave_a_child(tmp_path, capfd):
    async with new_pool(tmp_path) as pool:
        with pytest.raises(ReviewError, match=r"^internal_error: KeyError at misbehaviour.py:\d+$"):
            await pool.call(misbehaviour.quote_document)
    assert capfd.readouterr() == ("", "")


async def test_a_full_disk_is_an_outage(pool):
    with pytest.raises(OutageError, match="is full"):
        await pool.call(misbehaviour.fill_disk)


async def test_a_crash_costs_one_call(pool):
    with pytest.raises(RetryError, match="crashed"):
        await pool.call(os.abort)
    assert await pool.call(abs, -1) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux caps memory")
async def test_memory_is_capped(pool):
    with pytest.raises(RetryError, match="out_of_memory"):
        await pool.call(bytearray, 300 * MIB)
    assert await pool.call(abs, -1) == 1


async def test_a_timeout_kills_the_child_and_deletes_its_files(pool):
    file, _ = await pool.call(misbehaviour.write_temporary_file)
    pid = await pool.call(os.getpid)
    with pytest.raises(RetryError, match="timed_out"):
        await pool.run(signal.pause, Claim(), 0.1)
    assert is_dead(pid)
    assert not file.parent.exists()
    assert await pool.call(abs, -1) == 1


async def test_cancelling_kills_grandchildren_and_the_queue_goes_on(pool, tmp_path):
    stuck = asyncio.create_task(pool.call(misbehaviour.hang_with_a_child, tmp_path / "pids"))
    dropped, kept = (asyncio.create_task(pool.call(abs, number)) for number in (-1, -2))
    pids = await pids_in(tmp_path / "pids")
    dropped.cancel()
    stuck.cancel()
    assert await kept == 2
    await until(lambda: all(map(is_dead, pids)))


async def test_a_child_that_died_idle_is_replaced_and_warmed(tmp_path):
    log = tmp_path / "log"
    async with new_pool(tmp_path, warm_up=partial(misbehaviour.append, log, "w")) as pool:
        os.kill(await pool.call(os.getpid), signal.SIGKILL)
        await pool.call(misbehaviour.append, log, "c")
    assert log.read_text() == "wwc"


async def test_a_failed_warm_up_stops_the_pool_from_opening(tmp_path):
    warm_up = partial(misbehaviour.raise_error, SetupError("Install the engine."))
    with pytest.raises(SetupError, match="Install the engine"):
        await new_pool(tmp_path, size=2, warm_up=warm_up).__aenter__()
    assert list((tmp_path / "s").iterdir()) == []


async def test_a_child_is_confined(tmp_path, monkeypatch):
    for name in ("PAGELINE_MASTER_KEY", "AWS_SECRET_ACCESS_KEY", "OTEL_EXPORTER_OTLP_HEADERS"):
        monkeypatch.setenv(name, "hunter2")
    async with new_pool(tmp_path) as pool:
        environment = await pool.call(misbehaviour.environment)
        assert "hunter2" not in environment.values()
        assert environment["OMP_THREAD_LIMIT"] == "1"
        file, mode = await pool.call(misbehaviour.write_temporary_file)
        assert file.is_relative_to(tmp_path / "s")
        assert mode == 0o600
        assert await pool.call(resource.getrlimit, resource.RLIMIT_CORE) == (0, 0)
        assert await pool.call(os.getpgid, 0) != os.getpgid(0)


async def test_an_urgent_call_passes_busy_workers_that_run_at_a_lower_priority(tmp_path):
    async with new_pool(tmp_path, reserved=1) as pool:
        shared = await pool.call(os.nice, 0)
        stuck = asyncio.create_task(pool.call(signal.pause))
        await asyncio.sleep(0)

        assert await pool.run(partial(os.nice, 0), Claim(urgent=True)) == os.nice(0) < shared
        stuck.cancel()


PARENT = """
import sys, uvloop
from pathlib import Path
from pageline.workers.pool import WorkerPool
from tests.workers.misbehaviour import hang_with_a_child

async def main(folder):
    async with WorkerPool(1, timeout=60, memory_bytes=2**28, scratch=folder / "s") as pool:
        await pool.call(hang_with_a_child, folder / "pids")

uvloop.run(main(Path(sys.argv[1])))
"""


async def test_nothing_outlives_a_killed_parent(tmp_path, pytestconfig):
    command = [sys.executable, "-c", PARENT, tmp_path]
    with subprocess.Popen(command, cwd=pytestconfig.rootpath) as parent:
        try:
            pids = await pids_in(tmp_path / "pids")
        finally:
            parent.kill()
    await until(lambda: all(map(is_dead, pids)))
    await until(lambda: not any((tmp_path / "s").iterdir()))


def test_the_parent_loads_no_parser():
    script = (
        "import sys, pageline.cli.conversion, pageline.documents.recipes;"
        "print(*{'numpy', 'PIL', 'pikepdf', 'pypdfium2'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script]).strip() == b""


async def test_a_child_keeps_no_file_after_a_call_and_writes_none_past_the_cap(tmp_path):
    async with new_pool(tmp_path, file_bytes=100_000) as pool:
        assert not (await pool.call(misbehaviour.write_temporary_file))[0].exists()
        with pytest.raises(RejectError, match="temporary space"):
            await pool.call((tmp_path / "large").write_bytes, bytes(200_000))


async def test_a_child_that_has_grown_is_replaced(tmp_path):
    async with new_pool(tmp_path, recycle_bytes=150 * MIB) as pool:
        first = await pool.call(os.getpid)
        assert await pool.call(os.getpid) == first
        await pool.call(exec, f"b'x' * {160 * MIB}")
        assert await pool.call(os.getpid) != first
