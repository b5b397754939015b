"""Tokens, for operators. A token is shown once, and only its hash is kept."""

from datetime import timedelta
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException
from msgspec.structs import replace

from pageline.api.tokens import IssuedToken, Rotation, TokenRequest, TokenStatus
from pageline.jobs.facts import Noted
from pageline.jobs.model import now
from pageline.merchants.model import Scope, Token
from pageline.merchants.tokens import new_token, token_hash
from pageline.services.intake.api.context import Actor, Context, Service, operator_only
from pageline.services.intake.api.merchants import named_merchant

_LONGEST_GRACE_SECONDS = 90 * 24 * 3600

router = APIRouter(
    prefix="/v1/operator/tokens", tags=["operators"], dependencies=[Depends(operator_only)]
)


async def _live_tokens(service: Service) -> list[Token]:
    await service.runtime.config.follower.catch_up()
    return [token for token in service.runtime.config.entries(Token) if token.live]


_Live = Annotated[list[Token], Depends(_live_tokens)]


async def _named(tokens: _Live, token_id: str) -> Token:
    if token := next((one for one in tokens if one.token_id == token_id), None):
        return token
    raise HTTPException(404, "There is no such token, or it has ended.")


_Named = Annotated[Token, Depends(_named)]


@router.get("")
async def list_tokens(tokens: _Live) -> list[TokenStatus]:
    return list(map(_status, tokens))


@router.post("", status_code=201)
async def add_token(service: Service, actor: Actor, request: TokenRequest) -> IssuedToken:
    scopes, names = tuple(dict.fromkeys(request.scopes)), tuple(dict.fromkeys(request.merchants))
    if scopes == (Scope.INDEX,) and bool(names) != request.all_merchants:
        token = Token("", scopes, indexes=names)
    elif scopes == (Scope.OPERATE,) and not names:
        token = Token("", scopes)
    elif scopes and {*scopes} <= {Scope.SUBMIT, Scope.READ} and len(names) == 1:
        token = Token("", scopes, names[0])
    else:
        raise HTTPException(
            400,
            "A token is submit, read or both for one merchant; index for named merchants or for "
            "all; or operate, for none.",
        )
    for name in names:
        if (await named_merchant(service, name)).revoked:
            raise HTTPException(409, "That merchant is revoked.")
    return await _issue(service, actor, token)


@router.post("/{token_id}/rotate", status_code=201)
async def rotate_token(service: Service, actor: Actor, old: _Named, how: Rotation) -> IssuedToken:
    """A new token with the same rights. The old one ends after its grace."""
    if not 0 <= how.grace_seconds <= _LONGEST_GRACE_SECONDS:
        raise HTTPException(400, f"The grace is 0 to {_LONGEST_GRACE_SECONDS} seconds.")
    issued = await _issue(service, actor, old)
    await _end(service, actor, old, how.grace_seconds)
    return issued


@router.delete("/{token_id}")
async def revoke_token(service: Service, actor: Actor, token: _Named, tokens: _Live) -> TokenStatus:
    lasting = (one for one in tokens if one.expires_at is None and one is not token)
    if Scope.OPERATE in token.scopes and not any(Scope.OPERATE in one.scopes for one in lasting):
        raise HTTPException(409, "This is the last operator token. Rotate it instead.")
    return _status(await _end(service, actor, token, 0))


async def _issue(service: Context, actor: str, like: Token) -> IssuedToken:
    secret = new_token()
    token = replace(like, sha256=token_hash(secret), created_at=now(), expires_at=None)
    # Also in the trail of each merchant that it can read.
    for name in _status(token).merchants or (None,):
        await service.audit(name, actor, Noted("token_issued", token.token_id))
    await service.runtime.config.write(token)
    return IssuedToken(**vars(_status(token)), token=secret)


async def _end(service: Context, actor: str, token: Token, grace_seconds: int) -> Token:
    end = now() + timedelta(seconds=grace_seconds)
    token = replace(token, expires_at=min(end, token.expires_at or end))
    await service.audit(token.merchant, actor, Noted("token_revoked", token.token_id))
    await service.runtime.config.write(token)
    return token


def _status(token: Token) -> TokenStatus:
    merchants = (token.merchant,) if token.merchant else token.indexes
    return TokenStatus(token.token_id, token.scopes, merchants, token.created_at, token.expires_at)
