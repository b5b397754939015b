"""Redrive, review and reprocess: check each job, then tell the ledger."""

from pageline.api.operations import Decision, DecisionRequest, JobEpoch
from pageline.documents.model import Recipe
from pageline.documents.recipes import RECIPE_ENGINES, choose_recipe
from pageline.errors import Reason
from pageline.jobs.facts import Dismissed, Fact, Reopened
from pageline.jobs.model import SOURCE, Action, Job, State, now
from pageline.merchants.model import Merchant
from pageline.runtime import Runtime
from pageline.services.intake.read_model import ReadModel

_APPROVABLE = (Reason.UNREADABLE, Reason.LOW_CONFIDENCE, Reason.PATTERN_MISSING)


async def decide(
    runtime: Runtime, jobs: ReadModel, request: DecisionRequest, actor: str
) -> list[Decision]:
    await jobs.catch_up()
    await runtime.config.follower.catch_up()
    decisions, facts = [], []
    for target in request.jobs:
        job = jobs.index.get(target.merchant, target.job_id)
        skipped = _objection(job, target, request, runtime.settings.max_redrives)
        if job and not skipped:
            try:
                merchant = await runtime.config.merchant(job.merchant)
                recipe, brand = (
                    _recipe(merchant, request.recipe),
                    merchant.brand if merchant else None,
                )
                dismissed = request.action is Action.DISMISS
                body = Dismissed() if dismissed else Reopened(request.action, recipe, brand)
                facts.append(Fact(*job.key, job.epoch, now(), body, actor=actor))
            except ValueError as error:
                skipped = str(error)
        decisions.append(Decision(**vars(target), skipped=skipped))
    if not request.dry_run:
        await runtime.sender.send(facts)
        await jobs.await_folded(facts)
    return decisions


def _objection(
    job: Job | None, target: JobEpoch, request: DecisionRequest, max_redrives: int
) -> str | None:
    if job is None:
        return "there is no such job"
    if job.epoch != target.epoch:
        return "it has been run again since"
    if not job.state.ended:
        return "it is still under way"
    if not job.keeps(job.upload, SOURCE):
        return "its source has been deleted"
    if request.action is Action.REPROCESS:
        return None if job.state is State.READY else "it is not ready: redrive it"
    if job.failure is None:
        return "it has not failed"
    if request.action is Action.APPROVE and job.failure.reason not in _APPROVABLE:
        return f"a job that ended with {job.failure.reason} has no result to publish"
    if request.action is Action.REDRIVE and job.redrives >= max_redrives and not request.force:
        return f"loop guard: it has failed after {job.redrives} redrives"
    return None


def _recipe(merchant: Merchant | None, version: str | None) -> Recipe:
    if merchant is None:
        raise ValueError("its merchant does not exist")
    if version is None:
        return choose_recipe(merchant.languages, merchant.engine)
    if version not in RECIPE_ENGINES:
        raise ValueError(f"unknown recipe: choose from {', '.join(RECIPE_ENGINES)}")
    return Recipe(version, choose_recipe(merchant.languages, RECIPE_ENGINES[version]).languages)
