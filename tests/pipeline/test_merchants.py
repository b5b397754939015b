# ruff: noqa: RUF001
import io
import json
import secrets

import pytest
from PIL import Image, ImageDraw, ImageFont

from tests.stack import scan


def outcome(client, document):
    job = client.wait(client.submit(document).job_id)
    return job.state, job.reason


def cyrillic_page():
    page = Image.new("L", (1300, 500), 255)
    lines = "Направление к врачу выдано\nпациенту городской больницы\nСчёт оплачен полностью"
    font = ImageFont.truetype("DejaVuSans.ttf", 48)
    ImageDraw.Draw(page).text((60, 60), lines, font=font, spacing=40)
    page.putpixel((0, 0), 250)
    page.putpixel((secrets.randbelow(1300), 499), 254)
    file = io.BytesIO()
    page.save(file, "PNG", dpi=(300, 300))
    return file.getvalue()


def test_another_script_goes_to_review_until_the_merchants_language_is_set(stack, new_merchant):
    name, client = new_merchant()
    assert outcome(client, cyrillic_page()) == ("failed", "unreadable")

    assert stack.run("merchant", "set", name, "--language", "rus").returncode == 0

    job = client.wait(client.submit(cyrillic_page()).job_id)
    assert job.recipe_version.startswith("tesseract")
    assert "пациенту городской больницы" in client.text(job.job_id)


def test_a_merchants_rules_decide_what_is_published(stack, new_merchant):
    name, client = new_merchant()
    stack.run("merchant", "set", name, "--require", r"Order \d{4}", "--engine", "tesseract")

    assert outcome(client, scan("Order 4711")) == ("ready", None)
    assert outcome(client, scan("Order unknown")) == ("failed", "pattern_missing")
    stack.run("merchant", "set", name, "--require", "", "--min-confidence", "1")
    assert outcome(client, scan("Order unknown")) == ("failed", "low_confidence")
    listed = json.loads(stack.run("merchant", "list", "--json").stdout)
    (settings,) = (one for one in listed if one["name"] == name)
    assert (settings["engine"], settings["required_patterns"]) == ("tesseract", [])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--language", "english"), "unknown language"),
        (("--engine", "magic"), "unknown engine"),
        (("--require", "(open"), "no regular expression"),
        (("--min-confidence", "80"), "not in the range"),
    ],
)
def test_a_bad_setting_is_refused_by_name(stack, options, message):
    result = stack.run("merchant", "set", "demo", *options)

    assert result.returncode != 0
    assert message in result.stderr
