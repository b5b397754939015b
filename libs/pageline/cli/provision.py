import logging
import time

import click

from pageline.errors import OutageError, SetupError


@click.command()
@click.option(
    "--wait",
    type=click.IntRange(0),
    default=30,
    show_default=True,
    metavar="SECONDS",
    help="For how long to go on trying the broker and the store.",
)
def provision(wait: int) -> None:
    """Create the topics and tie them to the store, for services that may not. Safe to repeat."""
    import asyncio

    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)
    deadline = time.monotonic() + wait
    while True:
        try:
            return click.echo(asyncio.run(_provision()))
        except OutageError as outage:
            if time.monotonic() > deadline:
                raise SetupError(f"{outage} `pageline doctor` tells more.") from None
        time.sleep(1)


async def _provision() -> str:
    from pageline.merchants.config import Config
    from pageline.runtime import claim_topics
    from pageline.settings import load_settings
    from pageline.storage.connect import open_store
    from pageline.storage.vault import Vault
    from pageline.stream.cluster import Cluster
    from pageline.stream.provision import provision
    from pageline.stream.sender import Sender

    settings = load_settings()
    cluster = Cluster(settings, "provision")
    async with open_store(settings) as store, Sender(cluster) as sender:
        vault = await Vault.open(store, settings)
        await provision(cluster)
        config = Config(cluster, sender)
        async with config.follower:
            await claim_topics(config, vault, settings)
    return f"The store and the topics {settings.topic_prefix}* are ready."
