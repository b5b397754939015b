import json
import subprocess
import sys

import pytest

from pageline.documents.reports.records import MAX_DEPTH, MAX_VALUES, check_record, check_schema
from pageline.errors import RejectError

SCHEMA = json.dumps(
    {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "required": ["name"],
        "properties": {
            "name": {"type": "string"},
            "age": {"type": "integer"},
            "fee": {"multipleOf": 0.01},
            "born": {"format": "date"},
            "kin": {"$ref": "#"},
        },
        "additionalProperties": False,
    }
)


def refusal(data, schema=None):
    with pytest.raises(RejectError) as caught:
        check_record(data, schema)
    assert "SECRET" not in str(caught.value)
    return caught.value


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_reads_a_record_as_windows_saves_it(encoding):
    assert check_record('{\r\n"name": "김민준"}\r\n'.encode(encoding), SCHEMA) == {"name": "김민준"}


@pytest.mark.parametrize("written", ["2.50", "1E3", "-0", "0.0000001", "12345678901234567890.10"])
def test_numbers_stay_as_written(written):
    assert str(check_record(f'{{"n": {written}}}'.encode(), None)["n"]) == written


@pytest.mark.parametrize(
    ("data", "reason", "cause"),
    [
        (b'{"a": 1,\n"SECRET" 2}', "malformed", "line 2"),
        (b'{\n"a": "SECRET\xe9"}', "malformed", "line 2 is not UTF-8"),
        (b'{"SECRET": 1, "SECRET": 2}', "malformed", "twice"),
        (b'{"a": NaN}', "malformed", "NaN"),
        (b'["SECRET"]', "invalid_record", "object"),
        (b'{"a": "SECRET\\ud800"}', "invalid_record", "surrogate"),
        (b'{"a":' * (MAX_DEPTH + 1) + b"1" + b"}" * (MAX_DEPTH + 1), "too_large", "nested"),
        (b"[" * 100_000, "too_large", "nested"),
        (b'{"a": [' + b"1," * MAX_VALUES + b"1]}", "too_large", "values"),
        (b'{"a": "' + b"SECRET" * 100_000 + b'"}', "too_large", "characters"),
        (b'{"a": "' + b"\\n" * (MAX_VALUES + 1) + b'"}', "too_large", "lines"),
        (b'{"a": 1e99999999999999999999}', "too_large", "exponent"),
    ],
    ids=range(12),
)
def test_a_refusal_names_the_cause_and_quotes_nothing(data, reason, cause):
    error = refusal(data)
    assert error.reason == reason
    assert cause in error.detail


@pytest.mark.parametrize(
    ("data", "place"),
    [
        (b'{"age": 1}', "#/required: it lacks name"),
        (b'{"name": "a", "SECRET": 1}', "#/additionalProperties"),
        (b'{"name": "a", "age": "SECRET"}', "#/properties/age/type"),
        (b'{"name": "a", "fee": 0.075}', "#/properties/fee/multipleOf"),
        (b'{"name": "a", "born": "2026-02-30"}', "#/properties/born/format"),
    ],
)
def test_a_breach_is_told_by_its_place_in_the_schema(data, place):
    error = refusal(data, SCHEMA)
    assert error.reason == "invalid_record"
    assert error.detail.endswith(place)


def test_the_schema_computes_exactly():
    assert check_record(b'{"name": "a", "fee": 0.07, "kin": {"name": "b", "age": 4.0}}', SCHEMA)


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        ("{", "not JSON"),
        ("[]", "wrong at"),
        ('{"type": "text"}', "wrong at $.type"),
        ('{"pattern": "("}', "wrong at $.pattern"),
        ('{"$schema": "mine"}', "draft"),
        ('{"$ref": "#"}', "without end"),
        ('{"items": {"$ref": "#/$defs/gone"}}', "not inside"),
    ],
)
def test_an_unusable_schema_is_refused(schema, cause):
    with pytest.raises(ValueError, match=cause.replace("$", r"\$")):
        check_schema(schema)


def test_a_reference_is_never_fetched(tmp_path):
    (other := tmp_path / "other.json").write_text("{}")
    with pytest.raises(ValueError, match="not inside"):
        check_schema(json.dumps({"items": {"$ref": other.as_uri()}}))


def test_checking_needs_no_renderer():
    code = (
        "import sys; from pageline.documents.reports import brand, model, records;"
        "sys.exit(bool({'weasyprint', 'jsonschema', 'jinja2'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
