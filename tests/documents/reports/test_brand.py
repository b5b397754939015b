import io
import os
import random
import shutil
import zipfile
from pathlib import Path

import pikepdf
import pytest
from click.testing import CliRunner

from pageline.cli.main import main
from pageline.documents.reports.brand import MAX_BRAND_BYTES, pack_brand, read_brand
from pageline.errors import RejectError

EXAMPLE = Path(__file__).parents[3] / "examples" / "brand"


def bundle(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in ({"brand.toml": 'name = "A"'} | files).items():
            archive.writestr(name, data)
    return packed.getvalue()


def test_a_bundle_depends_only_on_the_files_that_matter(tmp_path):
    copy = shutil.copytree(EXAMPLE, tmp_path / "copy")
    os.utime(copy / "logo.svg", (1e9, 1e9))
    for litter in ("._logo.svg", "Thumbs.db", "preview.pdf", "patient.json"):
        (copy / litter).write_text("x")
    assert pack_brand(copy) == pack_brand(EXAMPLE)


def test_a_link_is_not_followed(tmp_path):
    (tmp_path / "logo.svg").symlink_to(EXAMPLE / "logo.svg")
    with pytest.raises(RejectError, match=r"logo\.svg: it is a link"):
        pack_brand(tmp_path)


def test_reads_settings_as_windows_saves_them():
    settings = "\ufeffname = 'Café'\r\nlogo = '.\\art\\a.png'\r\n"
    assert read_brand(bundle({"brand.toml": settings, "art/a.png": ""})).settings.name == "Café"


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"../a.css": ""}, "such a path"),
        ({"/a.css": ""}, "such a path"),
        ({f"{n}.css": "" for n in range(100)}, "more than 100 files"),
        ({"a.png": bytes(MAX_BRAND_BYTES)}, "over 20 MiB"),
        ({"style.css": b"\xe9"}, "style.css: it is not UTF-8"),
        ({"brand.toml": "\nname = A"}, "brand.toml: .*line 2"),
        ({"brand.toml": 'name = "A"\nfoter = ""'}, "unknown field `foter`"),
        ({"brand.toml": 'name = "A"\nlogo = "a.png"'}, "logo names 'a.png'"),
        ({"brand.toml": 'name = "A"\ncolours.text = "red; }"'}, "colours.text"),
    ],
)
def test_a_fault_names_its_file_and_cause(files, cause):
    with pytest.raises(RejectError, match=f"invalid_brand: .*{cause}"):
        read_brand(bundle(files))


def test_a_damaged_bundle_is_refused_or_read_the_same():
    whole, chance = bundle({"a.css": "p {}"}), random.Random(1)
    for _ in range(1500):
        damaged = bytearray(whole)
        damaged[chance.randrange(len(whole))] = chance.randrange(256)
        try:
            brand = read_brand(bytes(damaged))
        except RejectError:
            continue
        assert brand.settings.name == "A"


def test_preview_shows_a_record_and_both_covers(tmp_path):
    out = tmp_path / "preview.pdf"
    result = CliRunner().invoke(main, ["brand", "preview", str(EXAMPLE), "--out", str(out)])
    assert result.exit_code == 0, result.output
    with pikepdf.open(out) as pdf:
        assert len(pdf.pages) == 3


def test_preview_explains_a_missing_field_and_writes_nothing(tmp_path):
    (tmp_path / "brand.toml").write_text('name = "A"')
    (tmp_path / "referral.html").write_text("\n{{ record.nmae }}")
    (record := tmp_path / "record.json").write_text('{"name": "B"}')
    out = tmp_path / "preview.pdf"
    arguments = ["brand", "preview", tmp_path, "--record", record, "--out", out]
    result = CliRunner().invoke(main, list(map(str, arguments)))
    assert result.exit_code == 1
    assert "referral.html, line 2" in result.output
    assert "nmae" in result.output
    assert not out.exists()
