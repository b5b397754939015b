import pytest

from pageline.batches.manifest import ManifestError, Row, examine, read_manifest
from tests.stack import sha256

CLEAN = "referral_id,path\n007,in/é.json\nB,in/b.json\n"


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "January,\n,\n" + CLEAN + ",\n\n",
        CLEAN.replace("referral_id,path", " Referral ID , PATH,Notes"),
        'path,referral_id\n"in/é.json", "007"\nin/b.json,B,,',
    ],
)
def test_a_manifest_as_a_spreadsheet_saves_it_has_the_same_rows(text):
    rows = [(row.referral_id, row.path) for row in read_manifest(text.encode())]

    assert rows == [("007", "in/é.json"), ("B", "in/b.json")]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (CLEAN.encode("cp1252"), "Row 2 is not UTF-8"),
        (CLEAN.encode("utf-16"), "Row 1 is not UTF-8"),
        (b"id,file\nA,a", "columns referral_id and path"),
        (b"referral_id,path,Path\nA,a,b", "two columns named path"),
        (b"referral_id,path\n\nA,Lee, Ann.pdf", "Row 3 has more cells"),
        (b'referral_id,path\nA,"a\nB,b\n', "Row 2 has a quote"),
        (b"referral_id,path\n", "1 to 100000 rows"),
        (b"referral_id,path\n" + b"A,a\n" * 100_001, "1 to 100000 rows"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_manifest_that_cannot_be_read_is_refused_with_its_cause(data, message):
    with pytest.raises(ManifestError, match=message):
        read_manifest(data)


@pytest.mark.parametrize(
    ("cells", "refusal", "cause"),
    [
        (("A", "in\\a", sha256(b"x").upper()), None, ""),
        (("A", "in", ""), "object_missing", "no file 'in'"),
        (("A", "a" * 300, ""), "object_", "aaa"),
        (("A", "in/a", "abc"), "invalid_identifier", "64 hex digits"),
        (("1.23457E+11", "in/a", ""), "invalid_identifier", "Format that column as text"),
    ],
)
def test_a_row_is_hashed_or_refused(tmp_path, cells, refusal, cause):
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "a").write_bytes(b"x")

    entry = examine(Row(2, *cells), tmp_path)

    assert entry.member.sha256 == (None if refusal else sha256(b"x"))
    assert (entry.member.refusal or "").startswith(refusal or "")
    assert cause in (entry.cause or "")
