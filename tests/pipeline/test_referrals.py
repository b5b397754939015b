import asyncio
import json
import secrets
import shutil
import subprocess
from pathlib import Path

import pytest

from pageline.client import ApiError
from pageline.settings import Settings
from pageline.storage import layout
from pageline.storage.connect import open_store
from pageline.storage.vault import Vault
from tests.pipeline.batching import PERIOD, pdf_text, record, write_manifest
from tests.stack import scan, sha256

EXAMPLE_BRAND = Path(__file__).parents[2] / "examples" / "brand"


def test_referrals_come_over_the_intake_topic(stack):
    name, first = secrets.token_hex(8), record()

    def send(data, period=PERIOD, **fields):
        referral = {"referral_id": name, "period": period}
        return stack.receipt(stack.send_event(data, referral=referral, **fields))

    job = stack.client.wait(send(first)["job_id"])

    assert (job.state, job.referral_id, job.period) == ("ready", name, PERIOD)
    assert [one.name for one in job.artifacts] == ["text", "report"]
    assert send(first)["outcome"] == "duplicate"
    assert send(record())["reason"] == "conflict"
    assert send(first, "2030-13")["reason"] == "invalid_identifier"
    assert send(record(), correction=True)["outcome"] == "accepted"
    stack.await_event("pageline.ready", job_id=job.job_id, revision=2)


def test_each_of_a_merchants_rules_is_applied_until_it_is_cleared(stack, new_clinic, tmp_path):
    schema = tmp_path / "schema.json"
    schema.write_text(json.dumps({"required": ["doctor"]}), "utf-8-sig")
    clinic = new_clinic(
        *("--record-schema", schema, "--referral-prefix", "A-"),
        *("--first-period", "2030-01", "--last-period", "2030-02"),
    )

    def reason(name, period=PERIOD, **fields):
        job = clinic.archive(record(**fields), name, period)
        assert not job.failure or job.failure.stage == "validation"
        return job.reason

    assert reason("A-1", doctor="X", organisation_id=clinic.name, referral_id="A-1") is None
    assert reason("A-2", "2030-02", doctor="X") is None
    assert reason("A-3") == "invalid_record"
    assert reason("B-4", doctor="X") == "not_owner"
    assert reason("A-5", doctor="X", organisation_id="demo") == "not_owner"
    assert reason("A-6", doctor="X", referral_id="A-1") == "not_owner"
    assert reason("A-7", "2029-12", doctor="X") == "period_not_allowed"
    assert reason("A-8", "2030-03", doctor="X") == "period_not_allowed"
    cleared = "--record-schema=", "--referral-prefix=", "--last-period="
    assert stack.ask("merchant", "set", clinic.name, *cleared)["first_period"] == "2030-01"
    assert reason("B-9", "2030-03") is None


def test_an_archived_referral_changes_only_by_a_correction(new_clinic):
    clinic, first, second = new_clinic(), record(), record()
    assert clinic.archive(b"{not json", "A").reason == "malformed"
    job = clinic.archive(first, "A")

    with pytest.raises(ApiError, match="correction"):
        clinic.archive(second, "A")
    assert clinic.archive(first, "B").failure.original == job.job_id
    corrected = clinic.archive(second, "A", correction=True)

    assert (job.revision, corrected.revision, corrected.job_id) == (1, 2, job.job_id)
    assert sha256(clinic.http.get(job.artifacts[-1].path).content) == job.artifacts[-1].sha256


def test_a_brand_with_its_own_font_marks_referrals_and_scans(stack, new_clinic, tmp_path):
    clinic, brand = new_clinic(), shutil.copytree(EXAMPLE_BRAND, tmp_path / "brand")
    font = subprocess.check_output(["fc-match", "-f", "%{file}", "Noto Serif"], text=True)
    shutil.copy(font, brand / "own.ttf")
    with (brand / "brand.toml").open("a") as settings:
        settings.write('[fonts]\nregular = "own.ttf"\n')
    markup = '<b>bold</b> <img src="x"> {{ 7 * 7 }} &amp;'
    files = {"typed": record(note=markup), "faxed": scan("Please see this patient")}

    changed = stack.run("brand", "set", clinic.name, brand)
    invoice = clinic.client.submit(scan("Invoice 1041"))
    result, batch = clinic.submit(write_manifest(tmp_path, files), "--wait")

    assert (changed.returncode, result.returncode, batch["archived"]) == (0, 0, 2)
    jobs = [*map(clinic.archive, files.values(), files), clinic.client.wait(invoice.job_id)]
    for job, words in zip(jobs, (markup, "Please see this patient", "Invoice 1041"), strict=True):
        report = clinic.get(job, "report").content
        assert job.brand in changed.stdout
        assert "Referrals office" in pdf_text(report)
        assert words in pdf_text(report)
        assert b"Brand" in subprocess.check_output(["pdffonts", "-"], input=report)

    (file := tmp_path / "invoice.png").write_bytes(scan("Invoice 1042"))
    assert clinic.run("submit", file, "--out", tmp_path).returncode == 0
    assert "Referrals office" in pdf_text((tmp_path / "invoice.png.report.pdf").read_bytes())

    assert stack.run("brand", "clear", clinic.name).returncode == 0
    plain = clinic.client.wait(clinic.client.submit(scan("Invoice 1042")).job_id)
    assert [one.name for one in plain.artifacts] == ["text", "words", "pdf"]
    assert "Referrals office" not in pdf_text(
        clinic.get(clinic.archive(record()), "report").content
    )


def test_a_retry_adopts_the_stored_archive(stack, new_clinic):
    clinic = new_clinic()
    stored = clinic.get(clinic.archive(record(note="An earlier attempt")), "report").content

    async def store_as_a_dying_publisher_would(job_id):
        key = (stack.data / "master.key").read_text().strip()
        settings = Settings(store=str(stack.data / "objects"), master_key=key)
        async with open_store(settings) as store:
            box = await (await Vault.open(store, settings)).open_box(
                layout.box(clinic.name, job_id, 1)
            )
            await box.put(layout.artifact(1, "text"), b"An earlier attempt")
            archives = box.at(layout.archives(clinic.name, PERIOD, job_id))
            await archives.put(layout.archive(1, 1), stored)

    with stack.frozen("publisher"):
        job_id = clinic.client.submit_referral(record(), "A", PERIOD).job_id
        asyncio.run(store_as_a_dying_publisher_would(job_id))
    job = clinic.client.wait(job_id)

    assert (job.state, job.render_ms, job.page_count) == ("ready", 0, 1)
    assert job.artifacts[-1].sha256 == sha256(stored)
    assert clinic.get(job, "report").content == stored
