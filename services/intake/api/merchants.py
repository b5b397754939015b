"""Merchants, for operators."""

import re
from dataclasses import asdict
from typing import Any

import msgspec
from fastapi import APIRouter, Depends, HTTPException

from pageline.api.operations import AddedMerchant, MerchantSettings
from pageline.documents.recipes import choose_recipe
from pageline.jobs.identifiers import MERCHANT, check_identifier
from pageline.merchants.model import Merchant
from pageline.merchants.tokens import merchant_token, new_token
from pageline.services.intake.api.context import Service, operator_only

MAX_PATTERNS = 32
MAX_PATTERN_LENGTH = 1000

router = APIRouter(
    prefix="/v1/merchants", tags=["operators"], dependencies=[Depends(operator_only)]
)


@router.post("", status_code=201)
async def add_merchant(service: Service, settings: MerchantSettings) -> AddedMerchant:
    """The token is shown here once. Only its hash is kept."""
    merchant = _checked(asdict(settings))
    config = service.runtime.config
    if await config.merchant(merchant.name):
        raise HTTPException(409, "A merchant of that name exists.")
    secret = new_token()
    await config.write(merchant_token(secret, merchant.name), merchant)
    return AddedMerchant(merchant.name, secret)


@router.get("")
async def list_merchants(service: Service) -> list[MerchantSettings]:
    await service.runtime.config.follower.catch_up()
    merchants = sorted(service.runtime.config.entries(Merchant), key=lambda one: one.name)
    return [_settings(merchant) for merchant in merchants]


@router.patch("/{name}")
async def change_merchant(service: Service, name: str, changes: dict[str, Any]) -> MerchantSettings:
    """Change the settings that the body names. Jobs under way keep their recipe."""
    config = service.runtime.config
    await config.follower.catch_up()
    if (before := await config.merchant(name)) is None:
        raise HTTPException(404, "There is no such merchant.")
    settings = asdict(_settings(before))
    if not changes.keys() <= (changeable := settings.keys() - {"name"}):
        raise HTTPException(400, f"The settings are {', '.join(sorted(changeable))}.")
    merchant = _checked(settings | changes)
    await config.write(merchant)
    return _settings(merchant)


def _settings(merchant: Merchant) -> MerchantSettings:
    return msgspec.convert(merchant, MerchantSettings, from_attributes=True)


def _checked(settings: dict[str, Any]) -> Merchant:
    try:
        merchant = msgspec.convert(settings, Merchant)
        check_identifier("name", merchant.name, MERCHANT)
        choose_recipe(merchant.languages, merchant.engine)
        if not 0 <= (merchant.min_confidence or 0) <= 1:
            raise ValueError("min_confidence runs from 0 to 1.")
        patterns = merchant.required_patterns
        if len(patterns) > MAX_PATTERNS or any(len(p) > MAX_PATTERN_LENGTH for p in patterns):
            raise ValueError(f"At most {MAX_PATTERNS} patterns of {MAX_PATTERN_LENGTH} characters.")
        for pattern in patterns:
            pattern.encode()
            re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise HTTPException(400, f"A required pattern is no regular expression: {error}.") from None
    except (ValueError, msgspec.ValidationError) as error:
        raise HTTPException(400, str(error)) from None
    return merchant
