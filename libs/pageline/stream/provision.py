"""Create the topics that are missing, and refuse ones that would break the guarantees."""

from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.errors import TopicAlreadyExistsError, for_code

from pageline.errors import OutageError, SetupError
from pageline.stream import topics
from pageline.stream.cluster import Cluster, broker_call


async def provision(cluster: Cluster) -> str:
    """Returns an id for this set of topics."""
    wanted = dict.fromkeys(topics.TOPIC_CONFIGS, cluster.settings.partitions) | {
        topics.CONFIG: 1,
        topics.SCRATCH: 1,
    }
    async with cluster.admin() as admin, broker_call():
        described = await admin.describe_cluster()
        replication = cluster.settings.replication or min(3, len(described["brokers"]))
        existing = set(await admin.list_topics())
        missing = {name: count for name, count in wanted.items() if name not in existing}
        if missing:
            await _create(admin, missing, replication, cluster.settings.min_in_sync)
        await _check_partitions(admin, wanted)
        await _check_cleanup(admin)
        return f"{described['cluster_id']}-{topics.PREFIX}topics"


async def _create(
    admin: AIOKafkaAdminClient, counts: dict[str, int], replication: int, min_in_sync: int | None
) -> None:
    if min_in_sync and min_in_sync > replication:
        raise SetupError(
            f"PAGELINE_MIN_IN_SYNC is {min_in_sync}, but topics get {replication} replicas, so "
            "nothing could be written. Lower it, or raise PAGELINE_REPLICATION."
        )
    in_sync = {"min.insync.replicas": str(min_in_sync or min(2, replication))}
    response = await admin.create_topics(
        [
            NewTopic(name, count, replication, topic_configs=topics.TOPIC_CONFIGS[name] | in_sync)
            for name, count in counts.items()
        ]
    )
    for name, code, *_ in response.topic_errors:
        error = for_code(code)
        if code and error is not TopicAlreadyExistsError:
            kind = OutageError if error.retriable else SetupError
            raise kind(f"Kafka did not create {name}: {error.message}.")


async def _check_partitions(admin: AIOKafkaAdminClient, wanted: dict[str, int]) -> None:
    for topic in await admin.describe_topics(list(wanted)):
        name, count = topic["topic"], len(topic["partitions"])
        if topic["error_code"]:
            raise OutageError(f"{name} is not available yet.")
        # Nothing depends on where upstream puts an event, so the intake topic may be any size.
        if count != wanted[name] and name != topics.INTAKE:
            raise SetupError(
                f"{name} has {count} partitions, not {wanted[name]}. A changed count would move "
                "merchants away from their state. Set PAGELINE_PARTITIONS to the count that the "
                "topics were made with."
            )


async def _check_cleanup(admin: AIOKafkaAdminClient) -> None:
    resources = [
        ConfigResource(ConfigResourceType.TOPIC, name, {"cleanup.policy": None})
        for name in topics.TOPIC_CONFIGS
    ]
    for response in await admin.describe_configs(resources):
        for code, _, _, name, entries in response.resources:
            if code:
                raise OutageError(f"The settings of {name} are not available yet.")
            found, wanted = entries[0][1], topics.TOPIC_CONFIGS[name]["cleanup.policy"]
            if found != wanted:
                raise SetupError(
                    f"{name} has cleanup.policy={found}, which would lose records. "
                    f"Set it to {wanted}."
                )
