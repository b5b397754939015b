import json
from pathlib import Path

import yaml
from confluent_kafka.admin import AdminClient, ConfigResource

from pageline.jobs.events import IntakeEvent
from pageline.stream.codec import latest_text
from pageline.stream.topics import INTAKE, PUBLIC_OUTPUTS
from tests.outside import QUIET

DOCS = Path(__file__).parents[2] / "docs"
SPECIFICATION = yaml.safe_load((DOCS / "asyncapi.yaml").read_bytes())
CHANNELS = {channel["address"]: channel for channel in SPECIFICATION["channels"].values()}


def test_each_public_topic_has_its_latest_schema_and_its_direction():
    kinds = {INTAKE: IntakeEvent} | PUBLIC_OUTPUTS
    assert CHANNELS.keys() == kinds.keys()
    for topic, kind in kinds.items():
        path = CHANNELS[topic]["messages"][kind.__name__]["payload"]["schema"]["$ref"]
        assert json.loads((DOCS / path).read_bytes()) == json.loads(latest_text(kind))

    actions = {
        SPECIFICATION["channels"][one["channel"]["$ref"].split("/")[-1]]["address"]: one["action"]
        for one in SPECIFICATION["operations"].values()
    }
    assert actions == {INTAKE: "receive"} | dict.fromkeys(PUBLIC_OUTPUTS, "send")


def test_the_brokers_topics_are_as_described(stack):
    admin = AdminClient({"bootstrap.servers": stack.kafka, **QUIET})
    found = admin.describe_configs([ConfigResource("topic", topic) for topic in CHANNELS])

    for resource, answer in found.items():
        actual = {name: entry.value for name, entry in answer.result(60).items()}
        described = CHANNELS[resource.name]["bindings"]["kafka"]["topicConfiguration"]
        assert "cleanup.policy" in described
        for name, value in described.items():
            assert actual[name] == (",".join(value) if isinstance(value, list) else str(value))
