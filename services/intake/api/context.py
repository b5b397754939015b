"""What a route is given: the service's parts, and the caller that the token names."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from pageline.audit.model import OPERATORS
from pageline.jobs.facts import Fact, Noted
from pageline.jobs.model import now
from pageline.merchants.model import Merchant, Scope, Token
from pageline.merchants.tokens import token_hash
from pageline.runtime import Runtime
from pageline.services.intake.admission import Admissions
from pageline.services.intake.batches.closing import Closer
from pageline.services.intake.batches.sealing import Batches
from pageline.services.intake.gate import Gate
from pageline.services.intake.read_model import ReadModel
from pageline.services.intake.receiving import Spool
from pageline.stream.backlog import Backlog


@dataclass(frozen=True)
class Context:
    runtime: Runtime
    admissions: Admissions
    jobs: ReadModel
    backlog: Backlog
    gate: Gate
    batches: Batches
    closer: Closer
    spool: Spool

    async def audit(self, merchant: str | None, actor: str, noted: Noted, job_id: str = "") -> None:
        """Returns once the record is sure to reach the trail."""
        fact = Fact(merchant or OPERATORS, job_id, 0, now(), noted, actor=actor)
        await self.runtime.sender.send([fact])


async def _context(request: Request) -> Context:
    context: Context = request.app.state.context
    return context


Service = Annotated[Context, Depends(_context)]
_Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


async def _token(service: Service, bearer: _Bearer) -> Token:
    token = await service.runtime.config.token(token_hash(bearer.credentials)) if bearer else None
    if token is None:
        raise HTTPException(401, "Send a valid bearer token.", {"WWW-Authenticate": "Bearer"})
    return token


Caller = Annotated[Token, Depends(_token)]


def require(token: Token, scope: Scope) -> None:
    if scope not in token.scopes:
        raise HTTPException(403, f"This needs a token with the scope '{scope}'.")


async def merchant_of(service: Context, token: Token, scope: Scope) -> Merchant:
    require(token, scope)
    merchant = await service.runtime.config.merchant(token.merchant or "")
    if merchant is None:
        raise HTTPException(403, "This token's merchant does not exist.")
    return merchant


async def _submitter(service: Service, token: Caller) -> Merchant:
    return await merchant_of(service, token, Scope.SUBMIT)


async def _reader(service: Service, token: Caller) -> Merchant:
    return await merchant_of(service, token, Scope.READ)


async def _actor(token: Caller) -> str:
    return f"token:{token.token_id}"


async def operator_only(token: Caller) -> None:
    require(token, Scope.OPERATE)


Submitter = Annotated[Merchant, Depends(_submitter)]
Reader = Annotated[Merchant, Depends(_reader)]
Actor = Annotated[str, Depends(_actor)]
