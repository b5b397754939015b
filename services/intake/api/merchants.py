"""Merchants, for operators."""

import asyncio
import hashlib
import re
from dataclasses import asdict
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Depends, HTTPException, Request
from msgspec.structs import replace

from pageline.api.operations import AddedMerchant, MerchantSettings
from pageline.documents.recipes import choose_recipe
from pageline.documents.reports.brand import MAX_BRAND_BYTES
from pageline.documents.reports.records import check_schema
from pageline.errors import JobError, Reason, RejectError
from pageline.jobs.facts import Noted
from pageline.jobs.identifiers import MERCHANT, OPAQUE_ID, PERIOD, check_identifier
from pageline.jobs.model import now
from pageline.merchants.model import Merchant, Token
from pageline.merchants.tokens import merchant_token, new_token
from pageline.services.intake.api.bodies import FILE_BODY, whole_body
from pageline.services.intake.api.context import Actor, Context, Service, operator_only
from pageline.storage import layout
from pageline.workers import steps
from pageline.workers.documents import lane_pool

MAX_PATTERNS = 32
MAX_SCHEMA_BYTES = 100_000
MAX_PATTERN_LENGTH = 1000

router = APIRouter(
    prefix="/v1/merchants", tags=["operators"], dependencies=[Depends(operator_only)]
)


async def named_merchant(service: Service, name: str) -> Merchant:
    await service.runtime.config.follower.catch_up()
    if merchant := await service.runtime.config.merchant(name):
        return merchant
    raise HTTPException(404, "There is no such merchant.")


Named = Annotated[Merchant, Depends(named_merchant)]


@router.post("", status_code=201)
async def add_merchant(service: Service, actor: Actor, settings: MerchantSettings) -> AddedMerchant:
    """The token is shown here once. Only its hash is kept."""
    merchant = await _checked(asdict(settings) | {"brand": None, "revoked": False})
    config = service.runtime.config
    if await config.merchant(merchant.name):
        raise HTTPException(409, "A merchant of that name exists.")
    secret = new_token()
    await service.audit(merchant.name, actor, Noted("merchant_added"))
    await config.write(merchant_token(secret, merchant.name), merchant)
    return AddedMerchant(merchant.name, secret)


@router.get("")
async def list_merchants(service: Service) -> list[MerchantSettings]:
    await service.runtime.config.follower.catch_up()
    merchants = sorted(service.runtime.config.entries(Merchant), key=lambda one: one.name)
    return [_settings(merchant) for merchant in merchants]


@router.patch("/{name}")
async def change_merchant(
    service: Service, actor: Actor, before: Named, changes: dict[str, Any]
) -> MerchantSettings:
    """Change the settings that the body names. Jobs under way keep their recipe."""
    settings = asdict(_settings(before))
    if not changes.keys() <= (changeable := settings.keys() - {"name", "brand", "revoked"}):
        raise HTTPException(400, f"The settings are {', '.join(sorted(changeable))}.")
    merchant = await _checked(msgspec.structs.asdict(before) | changes)
    await service.audit(merchant.name, actor, Noted("settings_changed", ",".join(sorted(changes))))
    await service.runtime.config.write(merchant)
    return _settings(merchant)


@router.post("/{name}/revoke")
async def revoke_merchant(service: Service, actor: Actor, merchant: Named) -> MerchantSettings:
    """Its tokens end, and its uploads, queued work, links and webhooks stop. Nothing is deleted."""
    config, revoked = service.runtime.config, replace(merchant, revoked=True)
    tokens = (one for one in config.entries(Token) if one.merchant == merchant.name and one.live)
    await service.audit(merchant.name, actor, Noted("merchant_revoked"))
    await config.write(revoked, *(replace(token, expires_at=now()) for token in tokens))
    return _settings(revoked)


@router.post("/{name}/restore")
async def restore_merchant(service: Service, actor: Actor, merchant: Named) -> AddedMerchant:
    """Undo a revocation, with a new token. The jobs that it stopped can be redriven."""
    if not merchant.revoked:
        raise HTTPException(409, "The merchant is not revoked.")
    secret, restored = new_token(), replace(merchant, revoked=False)
    await service.audit(merchant.name, actor, Noted("merchant_restored"))
    await service.runtime.config.write(merchant_token(secret, merchant.name), restored)
    return AddedMerchant(merchant.name, secret)


@router.put("/{name}/brand", openapi_extra=FILE_BODY)
async def set_brand(
    service: Service, actor: Actor, name: str, _: Named, request: Request
) -> MerchantSettings:
    """Take a bundle from `pageline brand set`. Jobs under way keep the version they began with."""
    bundle, runtime = await whole_body(request, MAX_BRAND_BYTES), service.runtime
    # In a child, because this runs the merchant's templates.
    once = runtime.settings.model_copy(update={"reserved_workers": 0, "worker_timeout_seconds": 60})
    try:
        async with lane_pool(once, runtime.scratch, 1, None) as pool:
            await pool.call(steps.check_brand, bundle)
    except JobError as error:
        raise RejectError(Reason.INVALID_BRAND, error.detail or error.reason) from None
    sha256 = hashlib.sha256(bundle).hexdigest()
    version = runtime.vault.derive_id("brand", name, sha256)[:16]
    await (await runtime.vault.create_box(layout.brand(name, version))).put(layout.BUNDLE, bundle)
    await service.audit(name, actor, Noted("brand_set", version, sha256))
    return await _with_brand(service, name, version)


@router.delete("/{name}/brand")
async def clear_brand(service: Service, actor: Actor, merchant: Named) -> MerchantSettings:
    await service.audit(merchant.name, actor, Noted("brand_cleared"))
    return await _with_brand(service, merchant.name, None)


async def _with_brand(service: Context, name: str, version: str | None) -> MerchantSettings:
    merchant = replace(await named_merchant(service, name), brand=version)
    await service.runtime.config.write(merchant)
    return _settings(merchant)


def _settings(merchant: Merchant) -> MerchantSettings:
    return msgspec.convert(merchant, MerchantSettings, from_attributes=True)


async def _checked(settings: dict[str, Any]) -> Merchant:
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
        await _check_referral_rules(merchant)
    except (re.error, OverflowError, RecursionError) as error:
        raise HTTPException(400, f"A required pattern is no regular expression: {error}.") from None
    except (ValueError, msgspec.ValidationError) as error:
        raise HTTPException(400, str(error)) from None
    return merchant


async def _check_referral_rules(merchant: Merchant) -> None:
    forms = {"referral_prefix": OPAQUE_ID, "first_period": PERIOD, "last_period": PERIOD}
    for name, form in forms.items():
        if (value := getattr(merchant, name)) is not None:
            check_identifier(name, value, form)
    if (merchant.first_period or "") > (merchant.last_period or "9999"):
        raise ValueError("first_period is after last_period.")
    if merchant.retention_days is not None and not 0 < merchant.retention_days <= 100_000:
        raise ValueError("retention_days is above 0 and at most 100000, or null to keep for ever.")
    if merchant.record_schema is not None:
        if len(merchant.record_schema.encode()) > MAX_SCHEMA_BYTES:
            raise ValueError(f"A record schema has at most {MAX_SCHEMA_BYTES} bytes.")
        await asyncio.to_thread(check_schema, merchant.record_schema)
