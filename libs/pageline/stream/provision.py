"""Create the topics that are missing, and refuse ones that would break the guarantees."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.errors import TopicAlreadyExistsError, TopicAuthorizationFailedError, for_code

from pageline.errors import OutageError, SetupError
from pageline.settings import Settings
from pageline.stream import topics
from pageline.stream.cluster import Cluster, broker_call


class Partition(NamedTuple):
    has_leader: bool
    replicas: int
    in_sync: int


class Topic(NamedTuple):
    """As the broker has it."""

    name: str
    partitions: Sequence[Partition]
    config: dict[str, str]


async def provision(cluster: Cluster) -> str:
    """Returns an id for this set of topics. Once they exist, it only describes them."""
    async with cluster.admin() as admin, broker_call():
        described = await admin.describe_cluster()
        if missing := await missing_topics(admin):
            await _create(admin, missing, cluster.settings, len(described["brokers"]))
        for topic in await describe(admin, topics.TOPIC_CONFIGS):
            for problem, fix in unfit(topic, cluster.settings):
                raise SetupError(f"{topic.name} {problem} {fix}")
        return f"{described['cluster_id']}-{topics.PREFIX}topics"


async def missing_topics(admin: AIOKafkaAdminClient) -> list[str]:
    """Kafka does not list a topic to a client that may not describe it."""
    return sorted(topics.TOPIC_CONFIGS.keys() - await admin.list_topics())


async def describe(admin: AIOKafkaAdminClient, names: Collection[str]) -> list[Topic]:
    configs = {}
    resources = [ConfigResource(ConfigResourceType.TOPIC, name) for name in names]
    for response in await admin.describe_configs(resources):
        for code, _, _, name, entries in response.resources:
            if for_code(code) is TopicAuthorizationFailedError:
                raise SetupError(f"Allow this Kafka user DescribeConfigs on {name}.")
            if code:
                raise OutageError(f"The settings of {name} are not available yet.")
            configs[name] = {entry[0]: entry[1] for entry in entries}
    found = []
    for topic in await admin.describe_topics(list(names)):
        if topic["error_code"]:
            raise OutageError(f"{topic['topic']} is not available yet.")
        partitions = [
            Partition(one["leader"] >= 0, len(one["replicas"]), len(one["isr"]))
            for one in topic["partitions"]
        ]
        found.append(Topic(topic["topic"], partitions, configs[topic["topic"]]))
    return found


def unfit(topic: Topic, settings: Settings) -> Iterator[tuple[str, str]]:
    """Each reason why no service may start on this topic, and its fix."""
    count, wanted = len(topic.partitions), _partition_count(topic.name, settings)
    # Nothing depends on where upstream puts an event, so the intake topic may be any size.
    if count != wanted and topic.name != topics.INTAKE:
        yield (
            f"has {count} partitions, not {wanted}. A changed count would move merchants away "
            "from their state.",
            "Set PAGELINE_PARTITIONS to the count that the topics were made with.",
        )
    found = topic.config["cleanup.policy"]
    if found != (policy := topics.TOPIC_CONFIGS[topic.name]["cleanup.policy"]):
        yield f"has cleanup.policy={found}, which would lose records.", f"Set it to {policy}."


def _partition_count(name: str, settings: Settings) -> int:
    return 1 if name in (topics.CONFIG, topics.SCRATCH) else settings.partitions


async def _create(
    admin: AIOKafkaAdminClient, names: Sequence[str], settings: Settings, brokers: int
) -> None:
    replication = settings.replication or min(3, brokers)
    min_in_sync = settings.min_in_sync or min(2, replication)
    if min_in_sync > replication:
        raise SetupError(
            f"PAGELINE_MIN_IN_SYNC is {min_in_sync}, but topics get {replication} replicas, so "
            "nothing could be written. Lower it, or raise PAGELINE_REPLICATION."
        )
    in_sync = {"min.insync.replicas": str(min_in_sync)}
    response = await admin.create_topics(
        [
            NewTopic(
                name,
                _partition_count(name, settings),
                replication,
                topic_configs=topics.TOPIC_CONFIGS[name] | in_sync,
            )
            for name in names
        ]
    )
    for name, code, *_ in response.topic_errors:
        error = for_code(code)
        if error is TopicAuthorizationFailedError:
            raise OutageError(
                f"{name} is missing or hidden, and this Kafka user may not create it. Run "
                "`pageline provision` as one who may, and allow every service Describe."
            )
        if code and error is not TopicAlreadyExistsError:
            kind = OutageError if error.retriable else SetupError
            raise kind(f"Kafka did not create {name}: {error.message}.")
