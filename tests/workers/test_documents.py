import asyncio
from contextlib import suppress
from pathlib import Path

import pytest

from pageline.documents.recipes import choose_recipe
from pageline.documents.samples import draw_page
from pageline.errors import RetryError
from pageline.settings import Settings
from pageline.workers.documents import DocumentWorkers


@pytest.mark.parametrize("warm", ["prepare", "recognize", "publish"])
async def test_a_pool_warmed_for_one_step_runs_any(tmp_path, warm):
    source, recipe = tmp_path / "source", choose_recipe(())
    draw_page(["Invoice total"]).save(source, "PNG")
    async with DocumentWorkers(Settings(), tmp_path / "s", size=1, warm=warm) as workers:
        page = await workers.recognize_page(await workers.prepare_page(source, 1), recipe)
    assert [word.text for line in page.lines for word in line] == ["Invoice", "total"]


@pytest.mark.parametrize("content", [None, b"another model"])
async def test_a_missing_or_altered_model_in_the_named_folder_stops_the_start(tmp_path, content):
    if content:
        (tmp_path / "PP-OCRv6_det_small.onnx").write_bytes(content)
    settings = Settings(model_dir=tmp_path)
    with pytest.raises(RetryError, match=r"det_small.onnx is missing or altered.*model_dir"):
        async with DocumentWorkers(settings, tmp_path / "s", size=1, warm="recognize"):
            pass


def is_held_by_a_child(file):
    for children in Path("/proc/self/task").glob("*/children"):
        with suppress(FileNotFoundError):
            for pid in children.read_text().split():
                if any(link.readlink() == file for link in Path(f"/proc/{pid}/fd").iterdir()):
                    return True
    return False


@pytest.mark.skipif(not Path("/proc/thread-self/children").exists(), reason="needs Linux's /proc")
async def test_an_idle_worker_lets_go_of_the_document(tmp_path):
    source = tmp_path / "source"
    draw_page([]).save(source, "TIFF")
    async with DocumentWorkers(Settings(), tmp_path / "s", size=1) as workers:
        await workers.measure_pages(source)
        assert is_held_by_a_child(source)
        async with asyncio.timeout(30):
            while is_held_by_a_child(source):
                await asyncio.sleep(0.1)
        assert len(await workers.measure_pages(source)) == 1
