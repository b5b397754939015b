import io
import json

import fastavro
import pytest

from pageline.errors import OutageError, SetupError
from pageline.jobs.events import IntakeEvent
from pageline.settings import Settings, load_settings
from pageline.stream.codec import UndecodableError, encode
from pageline.stream.framing import frame, unframe
from pageline.stream.registry import Registry
from pageline.stream.topics import PUBLIC_OUTPUTS
from tests import outside
from tests.registry_server import UPSTREAM_SCHEMA, RegistryServer

FIELDS = {"event_id": "e1", "merchant": "demo", "object_key": "inbox/demo/a", "sha256": "00"}
EVENT = IntakeEvent(**FIELDS)
SENT = FIELDS | {"ward": ""}  # An empty first string makes the body start like a prefix.


@pytest.fixture
def server():
    with RegistryServer() as running:
        yield running


@pytest.fixture
def registry(server):
    return Registry(Settings(**server.settings))


@pytest.mark.parametrize("in_header", [False, True])
@pytest.mark.parametrize("schema", [UPSTREAM_SCHEMA, outside.SCHEMAS["intake-event.v1.avsc"]])
async def test_confluents_serializer_is_read_with_one_lookup(server, registry, schema, in_header):
    value, headers = server.serialize(schema, SENT, in_header=in_header)

    assert await registry.decode(value, headers, IntakeEvent) == EVENT
    server.fault = 503, b""
    assert await registry.decode(value, headers, IntakeEvent) == EVENT
    assert await registry.decode(encode(EVENT), headers, IntakeEvent) == EVENT


async def test_a_writers_schema_may_refer_to_another_subject(server, registry):
    ward = {"type": "enum", "name": "org.example.Ward", "symbols": ["east"]}
    rest = UPSTREAM_SCHEMA["fields"][1:]
    server.add("wards/all", {"schema": json.dumps(ward)})
    schema = UPSTREAM_SCHEMA | {"fields": [*rest, {"name": "ward", "type": ward["name"]}]}
    references = [{"name": ward["name"], "subject": "wards/all", "version": 1}]
    entry = server.add("intake", {"schema": json.dumps(schema), "references": references})
    body = io.BytesIO()
    fastavro.schemaless_writer(body, UPSTREAM_SCHEMA | {"fields": rest}, FIELDS)

    value = b"\0" + entry["id"].to_bytes(4) + body.getvalue() + b"\0"
    assert await registry.decode(value, [], IntakeEvent) == EVENT


async def test_what_the_registry_disowns_or_cannot_be_resolved_is_undecodable(server, registry):
    lacking = UPSTREAM_SCHEMA | {"fields": UPSTREAM_SCHEMA["fields"][:-1]}
    good, _ = server.serialize(UPSTREAM_SCHEMA, SENT)
    protobuf = server.add("other", {"schema": "message A {}", "schemaType": "PROTOBUF"})
    bad = [server.serialize(lacking, SENT)[0], good[:-1], good + b"x", good[:3], b"", b"{}", None]
    bad += [b"\0" + number.to_bytes(4) + good[5:] for number in (9, 2**32 - 1, protobuf["id"])]

    for value in bad:
        with pytest.raises(UndecodableError):
            await registry.decode(value, [], IntakeEvent)
    with pytest.raises(UndecodableError):
        await Registry(Settings()).decode(good, [], IntakeEvent)


async def test_any_unclear_answer_is_an_outage_and_is_not_remembered(server, registry):
    value, _ = server.serialize(UPSTREAM_SCHEMA, SENT)
    faults = [(500, {"error_code": 50001}), (404, {"error_code": 404}), (401, {}), (429, b"")]
    for server.fault in [*faults, (404, b"<html>"), (200, b"<html>")]:
        with pytest.raises(OutageError):
            await registry.decode(value, [], IntakeEvent)

    server.fault = None
    assert await registry.decode(value, [], IntakeEvent) == EVENT


async def test_a_registry_that_is_gone_is_an_outage():
    with RegistryServer() as server:
        registry = Registry(Settings(**server.settings))

    with pytest.raises(OutageError):
        await registry.ids(PUBLIC_OUTPUTS)


async def test_a_refused_registration_names_the_remedy(server, registry):
    wrong = Settings(**server.settings | {"schema_registry_password": "hunter2"})
    with pytest.raises(SetupError, match="schema_registry_password"):
        await Registry(wrong).ids(PUBLIC_OUTPUTS)
    assert "hunter2" not in repr(wrong)

    server.fault = 409, {"error_code": 409}
    with pytest.raises(SetupError, match="not compatible"):
        await registry.ids(PUBLIC_OUTPUTS)


def test_credentials_in_the_url_are_refused_and_not_repeated(monkeypatch):
    monkeypatch.setenv("PAGELINE_SCHEMA_REGISTRY", "http://me:hunter2@127.0.0.1:8081")
    with pytest.raises(SetupError, match="schema_registry_user") as refusal:
        load_settings()

    assert "hunter2" not in str(refusal.value)


def test_our_header_restores_our_record_and_no_other():
    value, header = frame(encode(EVENT), 7)
    other, _ = frame(encode(EVENT), 8)

    assert unframe(value, [header]) == encode(EVENT)
    assert unframe(other, [header]) == other
    assert unframe(value, [(header[0], b"7:\xff")]) == unframe(value, [(header[0], None)]) == value
