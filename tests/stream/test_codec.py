import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pageline.jobs.events import IntakeEvent
from pageline.stream.codec import UndecodableError, decode, encode
from tests import outside

EVENTS = st.builds(IntakeEvent, metadata=st.dictionaries(st.text(), st.text(), max_size=3))


@settings(derandomize=True)
@given(EVENTS)
def test_an_event_reads_back_here_and_with_the_schema_file_alone(event):
    assert decode(encode(event), IntakeEvent) == event
    assert outside.decode(encode(event))["metadata"] == event.metadata


@settings(derandomize=True)
@given(EVENTS, st.integers(1, 40), st.binary(min_size=1))
def test_a_cut_or_extended_event_is_undecodable(event, cut, extra):
    for damaged in encode(event)[:-cut], encode(event) + extra:
        with pytest.raises(UndecodableError):
            decode(damaged, IntakeEvent)


def nodes(schema):
    if isinstance(schema, dict):
        yield schema
    if isinstance(schema, dict | list):
        for part in schema.values() if isinstance(schema, dict) else schema:
            yield from nodes(part)


def test_every_enum_has_a_default_so_that_new_symbols_break_no_reader():
    enums = [node for node in nodes(outside.SCHEMAS) if node.get("type") == "enum"]

    assert enums
    assert all(enum["default"] in enum["symbols"] for enum in enums)
