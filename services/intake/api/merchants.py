"""Merchants, for operators."""

from fastapi import APIRouter, Depends, HTTPException

from pageline.api import AddedMerchant, NewMerchant
from pageline.documents.recipes import choose_recipe
from pageline.jobs.identifiers import MERCHANT, check_identifier
from pageline.merchants.model import Merchant
from pageline.merchants.tokens import merchant_token, new_token
from pageline.services.intake.api.context import Service, operator_only

router = APIRouter(
    prefix="/v1/merchants", tags=["operators"], dependencies=[Depends(operator_only)]
)


@router.post("", status_code=201)
async def add_merchant(service: Service, new: NewMerchant) -> AddedMerchant:
    """The token is shown here once. Only its hash is kept."""
    check_identifier("name", new.name, MERCHANT)
    try:
        choose_recipe(new.languages, new.engine)
    except ValueError as error:
        raise HTTPException(400, str(error)) from None
    config = service.runtime.config
    if await config.merchant(new.name):
        raise HTTPException(409, "A merchant of that name exists.")
    secret = new_token()
    await config.write(
        merchant_token(secret, new.name), Merchant(new.name, new.languages, new.engine)
    )
    return AddedMerchant(new.name, secret)
