"""Apply the output rules to a whole job."""

from functools import partial

from pageline.errors import Reason, ReviewError
from pageline.jobs.facts import Validated
from pageline.jobs.model import Stage
from pageline.jobs.tasks import Task
from pageline.runtime import Runtime
from pageline.services.validation.check import check_pages, check_record_of
from pageline.services.validation.referrals import check_referral
from pageline.stages.files import ScratchSpace
from pageline.stages.handling import Done, pass_on, serve_stage
from pageline.stages.objects import EpochObjects
from pageline.workers.documents import claim_for, lane_pool
from pageline.workers.pool import WorkerPool

_BYTES_PER_PAGE = 64 * 1024


async def run(runtime: Runtime) -> None:
    # In a child, because a merchant's pattern can take for ever on the wrong text.
    async with lane_pool(runtime.settings, runtime.scratch, 2, None) as pool:
        await serve_stage(
            runtime, Stage.VALIDATION, partial(validate, runtime, pool, ScratchSpace(runtime))
        )


async def validate(
    runtime: Runtime, pool: WorkerPool, space: ScratchSpace, task: Task, objects: EpochObjects
) -> Done:
    merchant = await runtime.config.merchant(task.merchant)
    if merchant is None:
        raise ReviewError(Reason.UNKNOWN_MERCHANT)
    claim = claim_for(task)._replace(memory_bytes=0)
    if task.referral:
        check_referral(task.referral, merchant)
    if task.referral and task.is_record:
        await pool.run(
            partial(check_record_of, await objects.source(), task.referral, merchant), claim
        )
    else:
        await objects.check_source()
        async with space.folder(task, _BYTES_PER_PAGE * (task.page_count or 0)) as folder:
            await objects.download_pages(folder / "pages")
            if task.approved_epoch is None:
                check = partial(check_pages, folder / "pages", task.page_count or 0, merchant.rules)
                await pool.run(check, claim)
    return Done(Validated(), [pass_on(task, Stage.PUBLISHER)])
