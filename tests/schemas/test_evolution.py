import json
import shutil
from functools import cache
from pathlib import Path

import pytest

from pageline.jobs.events import IntakeEvent
from pageline.jobs.facts import Fact, Noted
from pageline.merchants.model import ConfigEntry, Deployment
from pageline.stream import codec
from scripts import check_schemas
from tests.ledger.simulation import Simulation

SCHEMAS = Path(__file__).parents[2] / "schemas"
LANE = {"type": "enum", "name": "Lane", "symbols": ["fast", "slow"]}
AT = {"type": "long", "logicalType": "timestamp-millis"}
V1 = {
    "id": {"type": "string"},
    "count": {"type": "int"},
    "note": {"type": ["null", "string"], "default": None},
    "lane": {"type": LANE},
    "stage": {"type": LANE | {"name": "Stage", "default": "slow"}},
    "at": {"type": AT},
}


def write(folder, version, name="Event", **changes):
    fields = [{"name": key} | field for key, field in (V1 | changes).items() if field]
    schema = {"type": "record", "name": name, "fields": fields}
    (folder / f"event.v{version}.avsc").write_text(json.dumps(schema))


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "released.json").write_text("{}")
    write(tmp_path, 1)
    return tmp_path


@pytest.fixture
def check(folder, monkeypatch):
    def run(*options):
        monkeypatch.setattr("sys.argv", ["check_schemas.py", "--folder", str(folder), *options])
        try:
            check_schemas.main()
        except SystemExit as stop:
            return stop.code
        return ""

    return run


def test_the_shipped_schemas_pass():
    assert list(check_schemas.faults(SCHEMAS)) == []


@pytest.mark.parametrize(
    ("changes", "fault"),
    [
        ({"more": {"type": "int"}}, "event.v2.avsc cannot read event.v1.avsc"),
        ({"count": None}, "event.v1.avsc cannot read event.v2.avsc"),
        ({"count": None, "total": {"type": "int"}}, "missing_default"),
        ({"count": {"type": "string"}}, "type_mismatch"),
        ({"count": {"type": "long"}}, "event.v1.avsc cannot read"),
        ({"count": {"type": ["null", "int"], "default": None}}, "event.v1.avsc cannot read"),
        ({"note": {"type": ["null", "string", "int"], "default": None}}, "missing_union_branch"),
        ({"lane": {"type": LANE | {"symbols": ["fast", "slow", "new"]}}}, "missing_enum_symbols"),
        ({"at": {"type": AT | {"logicalType": "timestamp-micros"}}}, "logical type of Event.at"),
        ({"at": {"type": "long"}}, "logical type of Event.at"),
        ({"name": "Renamed"}, "name_mismatch"),
        ({"count": {"type": "integer"}}, "not an Avro schema"),
    ],
)
def test_the_usual_breaks_are_caught(folder, check, changes, fault):
    write(folder, 2, **changes)

    assert fault in check()


def test_optional_fields_and_symbols_with_a_default_come_and_go(folder, check):
    stage = {"type": V1["stage"]["type"] | {"symbols": ["fast", "slow", "new"]}}
    write(folder, 2, more={"type": "int", "default": 0}, note=None, stage=stage)

    assert check() == ""


def test_a_version_must_fit_every_earlier_one_and_not_only_the_last(folder, check):
    write(folder, 2, note=None)
    write(folder, 10, note={"type": "int", "default": 0})

    assert "event.v10.avsc cannot read event.v1.avsc" in check()


def test_a_released_version_can_change_in_its_docs_alone(folder, check):
    write(folder, 1, count={"type": "int", "default": 0})
    assert check("--release") == ""
    write(folder, 1, count={"type": "int", "default": 0, "doc": "How many."})
    assert check() == ""

    write(folder, 1, count={"type": "int", "default": 1})
    assert "is released" in check()
    assert "is released" in check("--release")
    (folder / "event.v1.avsc").unlink()
    assert "is released" in check()


def with_a_new_field_in_each_record(node):
    if isinstance(node, list):
        return [with_a_new_field_in_each_record(part) for part in node]
    if not isinstance(node, dict):
        return node
    node = {key: with_a_new_field_in_each_record(part) for key, part in node.items()}
    if node.get("type") == "record":
        node["fields"].insert(0, {"name": "added", "type": "int", "default": 7})
    return node


def examples():
    """All that one job's way through the ledger writes, and more with a union for a body."""
    ledger = Simulation()
    messages = [ledger.accepted(pages=2)]
    ledger.fold(*messages)
    while ledger.tasks:
        task = ledger.tasks.pop(0)
        facts = ledger.perform(task)
        ledger.fold(*facts)
        messages += [task, *facts, *ledger.jobs.values()]
    messages += [Fact("acme", "", 0, ledger.now, Noted("noted")), ConfigEntry(Deployment("s", 6))]
    return [*messages, *ledger.events, *ledger.audit, IntakeEvent("e", "acme", "key", "00")]


def test_old_records_are_read_after_every_schema_gains_a_version(tmp_path, monkeypatch):
    messages = examples()
    written = [codec.encode(message) for message in messages]
    shutil.copytree(SCHEMAS, tmp_path, dirs_exist_ok=True)
    for path in SCHEMAS.glob("*.v1.avsc"):
        later = with_a_new_field_in_each_record(json.loads(path.read_bytes()))
        (tmp_path / path.name.replace(".v1.", ".v99.")).write_text(json.dumps(later))
    assert list(check_schemas.faults(tmp_path)) == []

    monkeypatch.setattr(codec, "SCHEMAS", tmp_path)
    monkeypatch.setattr(codec, "_versions", cache(codec._versions.__wrapped__))
    for message, old in zip(messages, written, strict=True):
        new = codec.encode(message)
        assert new[:10] != old[:10]
        assert codec.decode(old, type(message)) == codec.decode(new, type(message)) == message
