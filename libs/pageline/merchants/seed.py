"""The first merchant and tokens of a one-machine stack."""

from pageline.merchants import tokens
from pageline.merchants.config import Config
from pageline.merchants.model import Merchant
from pageline.settings import Settings
from pageline.stream.cluster import Cluster
from pageline.stream.sender import Sender

DEMO = "demo"


async def seed_demo(settings: Settings, merchant_token: str, operator_token: str) -> None:
    """Safe to repeat: a demo merchant that exists keeps its settings."""
    cluster = Cluster(settings, "seed")
    async with Sender(cluster) as sender:
        config = Config(cluster, sender)
        async with config.follower:
            if await config.merchant(DEMO) is None:
                await config.write(Merchant(DEMO))
            await config.write(
                tokens.merchant_token(merchant_token, DEMO), tokens.operator_token(operator_token)
            )
