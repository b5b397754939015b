"""Local copies of merchants' brands. A version never changes, so a copy is never stale."""

from pathlib import Path

from pageline.jobs.tasks import Task
from pageline.runtime import Runtime
from pageline.storage import layout
from pageline.storage.private_files import write_private
from pageline.storage.store import disk_faults_as_outages


async def brand_file(runtime: Runtime, task: Task) -> Path | None:
    if task.brand is None:
        return None
    file = runtime.folder / "brands" / task.brand
    if not file.exists():
        box = await runtime.vault.open_box(layout.brand(task.merchant, task.brand))
        bundle = await box.get(layout.BUNDLE)
        with disk_faults_as_outages():
            file.parent.mkdir(exist_ok=True)
            write_private(file, bundle)
    return file
