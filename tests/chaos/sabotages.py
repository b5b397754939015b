"""Each takes one safeguard out of a service's process, to show that the checker would notice."""

import re

from aiobotocore.client import AioBaseClient

from pageline.stream.cluster import Cluster
from pageline.stream.offsets import PartitionWork
from tests.chaos.hooks import around


def no_put_if_absent():
    """Of pages and artifacts only: a service refuses to start on a store that has none at all."""

    @around(AioBaseClient, "_make_api_call")
    def overwrite(original, client, operation, parameters):
        if re.search(r"/e\d+-", parameters.get("Key", "")):
            parameters.pop("IfNoneMatch", None)
        return original(client, operation, parameters)


def no_transaction():
    """The ledger's records are written one by one, and its offset after them."""

    @around(Cluster, "producer")
    async def producer(original, cluster, transactional_id=None):
        made = await original(cluster, transactional_id)
        if transactional_id:
            made.send = (await original(cluster)).send
        return made


def early_commit():
    """A stage commits all that it has fetched before it starts on a record."""
    PartitionWork.marked_busy = False

    @around(PartitionWork, "to_commit")
    def to_commit(original, work, **options):
        return work.next_offset, original(work, **options)[1]


SABOTAGES = {one.__name__: one for one in (no_put_if_absent, no_transaction, early_commit)}
