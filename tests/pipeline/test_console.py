import io
import json
import re
import secrets
from importlib.resources import files
from pathlib import Path
from urllib.parse import quote

import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.pipeline.batching import PERIOD, record
from tests.pipeline.browsing import PATIENCE_MS, Tab, chromium
from tests.stack import scan, sha256

REASONS = Path(__file__).parents[2] / "docs/reasons.md"
MARKUP = "<img src=x><b>bold</b>"

expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def tab(browser, stack):
    """Whatever a test does, no request leaves the origin and no URL holds a token."""
    tab = Tab(browser, stack.url)
    yield tab
    tab.page.close()
    assert tab.faults == []
    assert [url for url in tab.requests if not url.startswith(f"{stack.url}/")] == []
    tokens = stack.env["PAGELINE_TOKEN"], stack.env["PAGELINE_OPERATOR_TOKEN"]
    assert [url for url in tab.requests for token in tokens if token in url] == []


@pytest.fixture
def operator(stack):
    with stack.http_as(stack.env["PAGELINE_OPERATOR_TOKEN"]) as http:
        yield http


@pytest.fixture
def console(tab, stack):
    tab.sign_in(stack.env["PAGELINE_OPERATOR_TOKEN"], "jobs")
    return tab


def add_merchant(operator, **settings):
    added = operator.post("/v1/merchants", json={"name": f"m{secrets.token_hex(4)}", **settings})
    return added.json()["name"], added.json()["token"]


def send(stack, token, document):
    with stack.http_as(token) as http:
        return http.post("/v1/jobs", content=document).json()["job_id"]


def ready(stack, document):
    return stack.client.wait(stack.client.submit(document).job_id).job_id


def audited(operator, **wanted):
    *records, _ = map(json.loads, operator.get("/v1/audit", params=wanted).iter_lines())
    return records


def test_an_incident_from_a_rising_age_to_the_audit_trail(console, stack, operator):
    page, dialog = console.page, console.page.get_by_role("dialog")
    name, token = add_merchant(operator, required_patterns=["Order"])
    operator.put("/v1/operator/modes/validation", json={"mode": "paused"})
    try:
        job_id = send(stack, token, scan("No number"))
        console.follow("Overview")
        lane = console.region("Oldest interactive job")
        expect(lane).to_contain_text("It waits for Validation")
        age = lane.locator("data")
        before = age.get_attribute("value")
        expect(age).not_to_have_attribute("value", before)
        assert float(age.get_attribute("value")) > float(before)
        expect(page.get_by_role("listitem", name="Validation")).to_contain_text("1 job")
        console.press("Validation is paused: change")
        console.press("Resume")
        expect(page.get_by_role("button", name="Validation is running")).to_be_visible()
    finally:
        operator.put("/v1/operator/modes/validation", json={"mode": "running"})

    console.follow("Dead letters")
    expect(console.region("pattern_missing")).to_contain_text("What to do: Look at the document.")
    console.region("pattern_missing").get_by_role("link").click()
    expect(page.get_by_label("Reason")).to_have_value("pattern_missing")
    page.get_by_label("Merchant").fill(name)
    console.press("Apply")
    expect(page.get_by_label("Merchant")).to_have_attribute("value", name)
    expect(page.get_by_role("link", name=job_id[:12])).to_be_visible()
    operator.patch(f"/v1/merchants/{name}", json={"required_patterns": []})
    console.press("Redrive all that match")
    expect(dialog).to_contain_text("Dry run: would redrive 1 job.")
    assert operator.get(f"/v1/operator/jobs/{job_id}").json()["epoch"] == 1
    console.press("Redrive 1 job")
    expect(dialog).to_contain_text("Done: 1 job.")
    dialog.get_by_role("link", name=job_id[:12]).click()

    expect(console.region("Summary").get_by_role("status")).to_have_text("ready")
    expect(console.region("Timeline")).to_contain_text("failed in validation pattern_missing")
    expect(console.region("Where the time went")).to_contain_text("Publisher")
    console.follow("Audit trail")
    expect(page.get_by_role("row").filter(has_text="redrive")).to_contain_text("token:")


def test_only_its_merchants_token_shows_a_jobs_pages(console, stack, operator):
    job_id = ready(stack, scan("Private line", "Second sheet", kind="TIFF"))
    pages = console.region("Pages")
    console.open(f"jobs/{job_id}")
    expect(pages).to_contain_text("Operators see no content")
    console.give(add_merchant(operator)[1])
    expect(pages).to_contain_text("cannot read this job")
    assert "Private" not in console.page.content()
    assert audited(operator, merchant="demo", job_id=job_id, action="downloaded") == []

    console.give(stack.env["PAGELINE_TOKEN"])
    expect(pages.get_by_role("group", name="Text")).to_have_text("Private line")
    console.press("Next")
    expect(pages.get_by_role("group", name="Text")).to_have_text("Second sheet")
    expect(pages.locator("polygon")).to_have_count(2)
    expect(pages.get_by_role("img", name="Page 2")).to_have_attribute("width", "1600")
    assert console.page.url.endswith("?page=2")


def test_a_page_image_matches_its_words_and_is_an_audited_download(stack, operator):
    job_id = ready(stack, scan("Inked"))
    path = f"/v1/jobs/{job_id}/revisions/1/pages"
    (page,) = stack.http.get(f"/v1/jobs/{job_id}/words").json()["pages"]

    image = Image.open(io.BytesIO(stack.http.get(f"{path}/1").content)).convert("L")

    ink = image.point(lambda shade: shade < 128).getbbox()
    in_points = [edge * page["width"] / image.width for edge in ink]
    assert in_points == pytest.approx(page["lines"][0]["words"][0]["box"], abs=6)
    assert stack.http.get(f"{path}/2").status_code == 404
    assert operator.get(f"{path}/1").status_code == 403
    with stack.http_as(add_merchant(operator)[1]) as other:
        assert other.get(f"{path}/1").status_code == 404
    stack.await_event("pageline.audit", job_id=job_id, action="downloaded", reason="page:1")
    stack.http.delete(f"/v1/jobs/{job_id}")
    assert stack.http.get(f"{path}/1").status_code == 410


def test_a_dropped_file_is_read_and_its_markup_stays_text(tab, stack):
    tab.sign_in(f" PAGELINE_TOKEN={stack.env['PAGELINE_TOKEN']} ", "try")

    def drop(data):
        dragged = tab.page.evaluate_handle(
            """bytes => {
                const transfer = new DataTransfer();
                transfer.items.add(new File([new Uint8Array(bytes)], "a.png"));
                return transfer;
            }""",
            list(data),
        )
        tab.page.get_by_text("Drop a PDF").dispatch_event("drop", {"dataTransfer": dragged})

    drop(b"")
    expect(tab.page.get_by_role("main")).to_contain_text("Finish writing it before you send it.")
    drop(scan("<b>bold</b> words"))
    expect(tab.page.get_by_role("group", name="Text")).to_contain_text("<b>bold</b>")
    expect(tab.page.locator("main b")).to_have_count(0)


def test_markup_in_a_link_stays_text(console):
    typed = f'">{MARKUP}'
    console.open(f"jobs?merchant={quote(typed)}")

    expect(console.page.get_by_label("Merchant")).to_have_value(typed)
    expect(console.page.get_by_role("main")).to_contain_text("No job matches")
    expect(console.page.locator("main :is(b, img)")).to_have_count(0)


def test_a_batch_shows_its_straggler_and_then_its_proof(console, stack, operator):
    referral = record()
    member = {"referral_id": "R-1", "sha256": sha256(referral)}
    name, token = add_merchant(operator)
    with stack.http_as(token) as http:
        http.post("/v1/batches", json={"period": PERIOD, "members": [{"row": 2, **member}]})
        console.open(f"batches?merchant={name}")
        console.page.get_by_role("table", name="Batches").get_by_role("link").click()
        expect(console.page.get_by_role("row").filter(has_text="R-1")).to_contain_text("upload")
        http.post("/v1/referrals", params={"period": PERIOD, **member}, content=referral)

    with console.page.expect_download() as download:
        console.press("Download the proof")
    proof = json.loads(download.value.path().read_bytes())
    assert proof["outcomes"][0]["outcome"] == "archived"
    expect(console.region("Proof")).to_contain_text(proof["batch"]["signature"])


def test_a_replay_follows_its_dry_run(console, stack, operator):
    name, token = add_merchant(operator)
    stack.await_event("pageline.ready", job_id=send(stack, token, scan("Once")))
    replays = len(audited(operator, action="replay"))
    console.open(f"replay?topic=pageline.validation.interactive&merchant={name}")

    console.press("Dry run")
    expect(console.region("Dry run")).to_contain_text("Would redo 0 records")
    expect(console.region("Dry run")).to_contain_text("1 epoch has ended")
    assert len(audited(operator, action="replay")) == replays
    console.press("Replay these ranges")

    expect(console.region("Replay")).to_contain_text("Replayed")
    stack.await_event("pageline.audit", action="replay", reason="pageline.validation.interactive")


def test_the_refresh_keeps_focus_survives_an_outage_and_stops_in_a_hidden_tab(tab, stack):
    page = tab.page
    page.clock.install()
    tab.sign_in(stack.env["PAGELINE_OPERATOR_TOKEN"])
    button = page.get_by_role("button", name="OCR is running")
    button.focus()
    page.route("**/stages", lambda route: route.abort())
    page.clock.fast_forward(3000)
    expect(page.get_by_role("alert")).to_contain_text("does not answer. What you see is from")
    page.unroute("**/stages")
    page.clock.fast_forward(3000)
    expect(page.get_by_role("alert")).to_have_count(0)
    expect(button).to_be_focused()

    # A headless tab is never hidden by itself.
    page.evaluate("Object.defineProperty(document, 'hidden', {value: true, configurable: true})")
    page.evaluate(
        "() => { const real = fetch; self.n = 0; self.fetch = (...a) => (n++, real(...a)) }"
    )
    page.clock.run_for(20_000)
    assert page.evaluate("n") == 0
    with page.expect_request("**/stages"):
        page.evaluate("delete document.hidden")


def test_a_token_stays_in_its_tab_and_an_ended_one_is_asked_for_again(tab, stack, operator):
    issued = operator.post("/v1/operator/tokens", json={"scopes": ["operate"]}).json()
    policy = tab.page.goto(stack.url).headers["content-security-policy"]
    assert policy.startswith("default-src 'none'")
    tab.give("wrong")
    expect(tab.page.get_by_role("alert")).to_contain_text("not known")
    tab.sign_in(issued["token"])
    assert tab.page.context.storage_state() == {"cookies": [], "origins": []}

    operator.delete(f"/v1/operator/tokens/{issued['token_id']}")

    expect(tab.page.get_by_role("alert")).to_have_text("The token that you gave has ended.")


def test_the_consoles_reasons_are_the_manuals():
    shipped = files("pageline.services.intake") / "console/reasons.md"

    assert shipped.read_text() == REASONS.read_text(), (
        "Run: cp docs/reasons.md services/intake/console/"
    )


def test_every_reason_in_the_manual_has_its_advice(tab):
    documented = re.findall(r"^\| `(\w+)`", REASONS.read_text(), re.MULTILINE)
    tab.open("tokens")
    texts = tab.page.evaluate(
        """async reasons => {
            const { advice, loadReasons } = await import("./parts/reasons.js");
            await loadReasons();
            return reasons.map((reason) => [reason, advice(reason).textContent]);
        }""",
        documented,
    )

    assert "What to do: Raise worker_timeout_seconds" in dict(texts)["timed_out"]
    assert [reason for reason, text in texts if "What to do: " not in text] == []
