"""The first merchant and tokens, written straight to the config topic."""

from pageline.merchants import tokens
from pageline.merchants.config import Config
from pageline.merchants.model import Entry, Merchant
from pageline.settings import Settings
from pageline.stream.cluster import Cluster
from pageline.stream.sender import Sender

DEMO = "demo"


async def seed_demo(settings: Settings, merchant_token: str, operator_token: str) -> None:
    demo = Merchant(DEMO), tokens.merchant_token(merchant_token, DEMO)
    await seed(settings, *demo, tokens.operator_token(operator_token))


async def seed(settings: Settings, *entries: Entry) -> None:
    """Write those that have never existed. So what was changed or revoked stays that way."""
    cluster = Cluster(settings, "seed")
    async with Sender(cluster) as sender:
        config = Config(cluster, sender)
        async with config.follower:
            known = {one.key for entry in entries for one in config.entries(type(entry))}
            await config.write(*(entry for entry in entries if entry.key not in known))
