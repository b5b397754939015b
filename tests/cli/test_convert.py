import json
import os
import signal
import subprocess
import sys
import time

import pytest

from pageline.documents.samples import draw_page, draw_samples

COMMAND = [sys.executable, "-c", "from pageline.cli.convert import convert; convert()"]


@pytest.fixture
def start(tmp_path):
    """Starts the command. Whatever happens, it must leave no temporary file."""
    scratch = tmp_path / "scratch"
    scratch.mkdir()

    def start(*arguments, **settings):
        named = {f"PAGELINE_{name.upper()}": str(value) for name, value in settings.items()}
        return subprocess.Popen(
            [*COMMAND, *arguments, "--out", tmp_path / "out"],
            env=os.environ | {"TMPDIR": str(scratch), "PAGELINE_WORKERS": "2"} | named,
            stdout=subprocess.DEVNULL,
        )

    yield start
    assert list(scratch.iterdir()) == []


def outcome(tmp_path, name):
    status = json.loads((tmp_path / "out" / f"{name}.json").read_text())
    return status["state"], status["reason"]


def draw_tiff(path, texts):
    first, *rest = (draw_page([text]) for text in texts)
    first.save(path, "TIFF", save_all=True, append_images=rest, compression="tiff_lzw")
    return path


def test_every_sample_becomes_text_and_a_searchable_pdf(tmp_path, start):
    samples = draw_samples(tmp_path / "in")
    assert start(*samples).wait() == 0
    phrases = ["Toner cartridges", "Ground coffee", "Clinical notes", "one pallet", "Couch rolls"]
    for sample, phrase in zip(samples, phrases, strict=True):
        stem = tmp_path / "out" / sample.name
        assert outcome(tmp_path, sample.name) == ("ready", None)
        assert phrase in stem.with_name(f"{sample.name}.txt").read_text()
        assert phrase in subprocess.check_output(["pdftotext", f"{stem}.pdf", "-"], text=True)


def test_pages_keep_their_order_past_the_read_ahead(tmp_path, start):
    texts = [f"Sheet number {number}" if number % 6 == 1 else "" for number in range(1, 21)]
    assert start(draw_tiff(tmp_path / "long", texts)).wait() == 0
    pages = (tmp_path / "out" / "long.txt").read_text().split("\f")
    assert [page.strip() for page in pages] == texts


def test_bad_files_get_their_reasons_and_do_not_stop_the_rest(tmp_path, start):
    files = {
        "empty": b"",
        "unsupported_type": b"<html>",
        "malformed": b"%PDF-1.7\n",
        "too_large": b"%PDF-1.7\n" * 20_000,
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    draw_tiff(tmp_path / "too_many_pages", ["", ""])
    draw_tiff(tmp_path / "good", ["Invoice"])
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "empty.txt").write_text("from an earlier run")
    reasons = [*files, "too_many_pages"]
    inputs = [tmp_path / name for name in (*reasons, "good")]
    assert start(*inputs, max_upload_bytes=100_000, max_pages=1).wait() == 1
    assert [outcome(tmp_path, name) for name in reasons] == [("rejected", name) for name in reasons]
    assert outcome(tmp_path, "good") == ("ready", None)
    assert [path.name for path in (tmp_path / "out").glob("*.txt")] == ["good.txt"]


def test_a_timeout_ends_failed_and_never_as_an_empty_page(tmp_path, start):
    source = draw_tiff(tmp_path / "slow", ["Invoice"])
    assert start(source, worker_timeout_seconds=0.001).wait() == 1
    assert outcome(tmp_path, "slow") == ("failed", "timed_out")
    assert not (tmp_path / "out" / "slow.txt").exists()


def test_sigterm_stops_the_run_and_leaves_nothing(tmp_path, start):
    with start(draw_tiff(tmp_path / "long", ["Invoice"] * 200)) as run:
        while run.poll() is None and not any((tmp_path / "scratch").glob("*/tmp*/pages")):
            time.sleep(0.02)
        run.send_signal(signal.SIGTERM)
    assert run.returncode == 1
    assert list((tmp_path / "out").iterdir()) == []
