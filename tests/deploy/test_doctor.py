import json

import pytest
from click.testing import CliRunner

from pageline.cli.main import main
from pageline.doctor.topics import flaws
from pageline.settings import Settings
from pageline.stream.provision import Partition, Topic
from pageline.stream.topics import FACTS, TOPIC_CONFIGS


def doctor(*arguments, **settings):
    env = {f"PAGELINE_{name.upper()}": str(value) for name, value in settings.items()}
    result = CliRunner().invoke(main, ["doctor", *arguments, "--json"], env=env)
    return result.exit_code, " ".join(
        str(one["fix"]) for one in json.loads(result.stdout)["findings"]
    )


def test_a_missing_store_is_a_fault_and_is_not_made(tmp_path):
    status, fixes = doctor("store", store=tmp_path / "objects", state_dir=tmp_path / "state")

    assert (status, "pageline provision" in fixes) == (1, True)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("settings", "fix"),
    [
        ({"kafka_sasl": "PLAIN", "kafka_username": "u", "kafka_password": "p"}, "in clear"),
        ({"kafka_username": "u"}, "Set all of"),
        ({"kafka_ca": __file__}, "not a readable PEM"),
        ({"kafka_password_file": "/no/such/file"}, "PAGELINE_KAFKA_PASSWORD_FILE"),
        ({"topic_prefix": "no end"}, "topic_prefix"),
    ],
)
def test_settings_that_do_not_fit_are_named_before_any_connection(settings, fix):
    status, fixes = doctor("broker", **settings)

    assert (status, fix in fixes) == (1, True)


@pytest.mark.parametrize(
    ("replicas", "in_sync", "needed", "levels"),
    [
        (3, 3, 2, []),
        (3, 2, 2, ["warning"]),
        (3, 1, 2, ["fault"]),
        (3, 3, 1, ["fault"]),
        (1, 1, 1, ["warning"]),
    ],
)
def test_replicas_are_judged_by_what_a_lost_broker_would_cost(replicas, in_sync, needed, levels):
    config = TOPIC_CONFIGS[FACTS] | {
        "min.insync.replicas": str(needed),
        "retention.bytes": "-1",
        "unclean.leader.election.enable": "false",
    }
    topic = Topic(FACTS, [Partition(True, replicas, in_sync)], config)

    assert [level for level, _, _ in flaws(topic, Settings(partitions=1))] == levels
