"""The first merchant and tokens, written straight to the config topic."""

from pageline.audit.model import OPERATORS
from pageline.jobs.facts import Fact, Noted
from pageline.jobs.model import now
from pageline.merchants import tokens
from pageline.merchants.config import Config
from pageline.merchants.model import Merchant, Token
from pageline.settings import Settings
from pageline.stream.cluster import Cluster
from pageline.stream.sender import Sender

DEMO = "demo"


async def seed_demo(settings: Settings, merchant_token: str, operator_token: str) -> None:
    demo = Merchant(DEMO), tokens.merchant_token(merchant_token, DEMO)
    await seed(settings, *demo, tokens.operator_token(operator_token))


async def seed(settings: Settings, *entries: Merchant | Token) -> None:
    """Write those that have never existed. So what was changed or revoked stays that way."""
    cluster = Cluster(settings, "seed")
    async with Sender(cluster) as sender:
        config = Config(cluster, sender)
        async with config.follower:
            known = {one.key for entry in entries for one in config.entries(type(entry))}
            new = [entry for entry in entries if entry.key not in known]
            await sender.send([_audited(entry) for entry in new])
            await config.write(*new)


def _audited(entry: Merchant | Token) -> Fact:
    if isinstance(entry, Merchant):
        chain, noted = entry.name, Noted("merchant_added")
    else:
        chain, noted = entry.merchant or OPERATORS, Noted("token_issued", entry.token_id)
    return Fact(chain, "", 0, now(), noted, actor="bootstrap")
