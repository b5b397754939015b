"""Whether the topics exist, keep their records, and survive the loss of a broker."""

from collections import defaultdict
from collections.abc import AsyncIterator, Iterator
from functools import partial

from pageline.doctor.findings import Finding, Level
from pageline.errors import OutageError, SetupError
from pageline.merchants.config import Config
from pageline.merchants.model import Deployment
from pageline.runtime import check_deployment
from pageline.settings import Settings
from pageline.storage.vault import Vault
from pageline.stream.cluster import Cluster, broker_call
from pageline.stream.provision import Topic, describe, missing_topics, unfit
from pageline.stream.sender import Sender
from pageline.stream.topics import PREFIX, TOPIC_CONFIGS

_found = partial(Finding, "topics")
Flaw = tuple[Level, str, str]


async def check_topics(settings: Settings, vault: Vault | None) -> AsyncIterator[Finding]:
    cluster = Cluster(settings, "doctor")
    try:
        async with cluster.admin() as admin, broker_call():
            missing = await missing_topics(admin)
            present = TOPIC_CONFIGS.keys() - missing
            found = await describe(admin, present) if present else []
        flawed: defaultdict[Flaw, list[str]] = defaultdict(list)
        if missing:
            fix = "Run `pageline provision`. If it exists, allow this Kafka user Describe on it."
            flawed[Level.FAULT, "is missing.", fix] = missing
        for topic in found:
            for flaw in flaws(topic, settings):
                flawed[flaw].append(topic.name)
        for (level, problem, fix), names in flawed.items():
            yield _found(level, f"{_listed(names)} {problem}", fix)
        if all(level is not Level.FAULT for level, _, _ in flawed):
            if vault:
                await _check_owner(cluster, vault)
            yield _found(Level.OK, f"All {len(found)} topics {PREFIX}* can be used.")
    except SetupError as error:
        yield _found(Level.FAULT, "No service would start on these topics.", str(error))
    except OutageError as error:
        yield _found(Level.FAULT, str(error), "Check the brokers' logs, and this user's ACLs.")


def flaws(topic: Topic, settings: Settings) -> Iterator[Flaw]:
    for problem, fix in unfit(topic, settings):
        yield Level.FAULT, problem, fix
    yield from _replica_flaws(topic, settings)
    wanted = TOPIC_CONFIGS[topic.name]
    if wanted.get("retention.ms") == "-1":
        for limit in ("retention.ms", "retention.bytes"):
            if topic.config[limit] != "-1":
                yield Level.FAULT, f"loses old records to {limit}.", "Set it to -1."
    for name in ("min.compaction.lag.ms", "message.timestamp.type"):
        if name in wanted and topic.config[name] != wanted[name]:
            yield Level.WARNING, f"has {name}={topic.config[name]}.", f"Set it to {wanted[name]}."
    if topic.config["unclean.leader.election.enable"] == "true":
        fix = "Set unclean.leader.election.enable=false."
        yield Level.FAULT, "may elect a leader that lacks acknowledged records.", fix


def _replica_flaws(topic: Topic, settings: Settings) -> Iterator[Flaw]:
    needed = int(topic.config["min.insync.replicas"])
    replicas = min(one.replicas for one in topic.partitions)
    bring_back = "Bring back the brokers that are down or behind."
    more_replicas = "add replicas with kafka-reassign-partitions.sh."
    if needed > replicas:
        problem = f"has min.insync.replicas={needed}, and only {replicas} replicas."
        yield Level.FAULT, problem, f"Lower it, or {more_replicas}"
    elif any(one.in_sync < needed or not one.has_leader for one in topic.partitions):
        yield Level.FAULT, "has too few replicas in sync to take writes.", bring_back
    elif any(one.in_sync < one.replicas for one in topic.partitions):
        yield Level.WARNING, "has a replica that is out of sync.", bring_back
    if replicas < (settings.replication or 1):
        problem = f"has {replicas} replicas, and PAGELINE_REPLICATION is {settings.replication}."
        yield Level.FAULT, problem, f"That applies only to new topics: {more_replicas}"
    elif replicas == 1:
        fix = f"Keep backups, or run three brokers and {more_replicas}"
        yield Level.WARNING, "has one replica, so it is as safe as one disk.", fix
    elif needed < (wanted := settings.min_in_sync or 2):
        problem = f"acknowledges a write that only {needed} of its replicas hold."
        yield Level.FAULT, problem, f"Set min.insync.replicas={wanted}."


async def _check_owner(cluster: Cluster, vault: Vault) -> None:
    config = Config(cluster, Sender(cluster))
    async with broker_call(), config.follower:
        if not (claims := config.entries(Deployment)):
            raise SetupError("Run `pageline provision`, which ties the topics to the store.")
        check_deployment(claims[0], vault, cluster.settings)


def _listed(names: list[str]) -> str:
    if len(names) == len(TOPIC_CONFIGS):
        return f"Every topic {PREFIX}*"
    return names[0] if len(names) == 1 else f"Each of {', '.join(sorted(names))}"
