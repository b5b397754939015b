"""Legal holds, for operators."""

from fastapi import APIRouter, Depends, HTTPException

from pageline.api.operations import LegalHold
from pageline.jobs.facts import Noted
from pageline.merchants.model import Hold
from pageline.services.intake.api.context import Actor, Service, operator_only
from pageline.services.intake.api.merchants import named_merchant

router = APIRouter(
    prefix="/v1/operator/holds", tags=["operators"], dependencies=[Depends(operator_only)]
)


@router.get("")
async def list_holds(service: Service) -> list[LegalHold]:
    await service.runtime.config.follower.catch_up()
    holds = service.runtime.config.entries(Hold)
    return [LegalHold(hold.merchant, hold.job_id) for hold in holds if hold.held]


@router.put("")
async def set_hold(service: Service, actor: Actor, hold: LegalHold) -> LegalHold:
    """Place or lift a hold. It does not stop a deletion that has been decided already."""
    merchant = await named_merchant(service, hold.merchant)
    if hold.job_id is not None:
        await service.jobs.catch_up()
        if (job := await service.jobs.find(merchant.name, hold.job_id)) is None:
            raise HTTPException(404, "There is no such job.")
        if hold.held and job.state.deleted:
            raise HTTPException(409, "The job has been deleted already.")
    noted = Noted("hold_placed" if hold.held else "hold_lifted")
    await service.audit(merchant.name, actor, noted, hold.job_id or "")
    await service.runtime.config.write(Hold(merchant.name, hold.job_id, hold.held))
    return hold
