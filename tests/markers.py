"""Plant one word wherever a user's content can enter, and look for it in whatever is kept."""

import base64
import io
import json
import re
import secrets
import zlib
from contextlib import suppress

from confluent_kafka.admin import AdminClient
from PIL.PngImagePlugin import PngInfo

from pageline.client import ApiError, Client
from tests import outside
from tests.documents import drawing
from tests.stack import sha256

MARKER = "Zirconolite"
PERIOD = "2030-01"
METADATA = {MARKER: MARKER}
# A picture holds the word as pixels, so any readable document counts as a leak.
_DOCUMENTS = (b"%PDF-1.", b"\x89PNG\r\n", b"\xff\xd8\xff\xe0\x00\x10JFIF")
_DEFLATED = re.compile(rb"\x78[\x01\x5e\x9c\xda]|\x1f\x8b\x08")


def _spellings():
    for encoding in "ascii", "utf-16-be", "utf-16-le":
        word = MARKER.encode(encoding)
        yield from (word, word.hex().encode())
        yield from (base64.b64encode(bytes(shift) + word)[4:-4] for shift in range(3))


_SIGNS = [sign.lower() for sign in (*_spellings(), *_DOCUMENTS)]


def is_marked(data):
    layers = [data]
    for start in _DEFLATED.finditer(data):
        with suppress(zlib.error):
            layers.append(
                zlib.decompressobj(wbits=47).decompress(memoryview(data)[start.start() :])
            )
    return any(sign in layer for layer in map(bytes.lower, layers) for sign in _SIGNS)


def typed_pdf():
    return drawing.one_page(drawing.typed([f"Patient {MARKER}", secrets.token_hex(8)]))


def picture():
    notes = PngInfo()
    notes.add_text(MARKER, secrets.token_hex(8))
    return drawing.encoded(drawing.scan([f"Patient {MARKER}"]), "PNG", pnginfo=notes)


def _record(fields):
    return json.dumps({"case": secrets.token_hex(8), **fields}).encode()


def _cut(start):
    return start + f" {MARKER} {secrets.token_hex(8)}".encode()


def plant(stack, put_in_inbox):
    """Run successes and failures to their end. Returns the inbox key that is left to upstream."""
    _send_bad_requests(stack)
    _break_a_merchants_rules(stack)
    client, ends = stack.client, {}
    for data, end in (
        (picture(), "ready"),
        (typed_pdf(), "ready"),
        (_cut(b"%PDF-1.7\n"), "rejected"),
        (picture()[:200], "rejected"),
    ):
        key = f"{MARKER}-{sha256(data)}"
        ends[client.submit(data, metadata=METADATA, idempotency_key=key).job_id] = end
    for data, end in (
        (_record({MARKER: {MARKER: [MARKER]}}), "ready"),
        (_record({"referral_id": MARKER}), "rejected"),
        (_cut(b'{"a":'), "rejected"),
        (f'{{"{MARKER}": {"[" * 200}{"]" * 200}}}'.encode(), "rejected"),
    ):
        job = client.submit_referral(data, secrets.token_hex(8), PERIOD, metadata=METADATA)
        ends[job.job_id] = end
    with suppress(ApiError):
        client.submit(typed_pdf(), idempotency_key=key)

    named = {"file": (f"{MARKER}.pdf", io.BytesIO(typed_pdf()), f"application/{MARKER}")}

    def upload():
        answer = stack.http.post("/v1/jobs", files=named, data=METADATA)
        return answer.status_code == 202 and answer.json()["job_id"]

    ends[outside.eventually(upload)] = "ready"

    taken, refused = (f"inbox/demo/{MARKER}{number}" for number in range(2))
    events = []
    for key, data in (taken, typed_pdf()), (refused, _cut(b"")):
        put_in_inbox(key, data)
        events.append(stack.send_event(data, object_key=key, metadata=METADATA))
    for key in f"inbox/demo/{MARKER}", f"inbox/{MARKER}/a", f"inbox/demo/{MARKER} Doe.pdf":
        events.append(stack.send_event(b"gone", object_key=key, headers=METADATA))
    stack.send_event(b"x", object_key=taken, merchant=f"{MARKER} Doe", event_id=f"{MARKER} Doe")
    outside.produce(stack.kafka, "pageline.intake", MARKER, key=MARKER, headers=METADATA)
    accepted, *others = map(stack.receipt, events)
    ends[accepted["job_id"]] = "ready"

    assert all(receipt["reason"] for receipt in others)
    assert {job_id: client.wait(job_id).state for job_id in ends} == ends
    scan_id = next(iter(ends))
    assert MARKER in client.text(scan_id)
    assert client.metadata(scan_id) == METADATA
    assert is_marked(stack.http.get(client.link(scan_id).path).content)
    return refused


def _break_a_merchants_rules(stack):
    lists = {"type": "array", "items": {"type": "object", "additionalProperties": False}}
    schema = {"properties": {"case": {}, "age": {"type": "integer"}}, "additionalProperties": lists}
    rules = {"record_schema": json.dumps(schema), "required_patterns": ["Total"]}
    with stack.http_as(stack.env["PAGELINE_OPERATOR_TOKEN"]) as operator:
        token = operator.post("/v1/merchants", json={"name": "strict", **rules}).json()["token"]
    records = map(_record, ({"age": MARKER}, METADATA, {MARKER: [METADATA]}))
    with Client(stack.url, token) as client:
        jobs = [client.submit_referral(one, secrets.token_hex(8), PERIOD) for one in records]
        jobs.append(client.submit(typed_pdf()))
        reasons = [client.wait(job.job_id).reason for job in jobs]
    assert reasons == [*["invalid_record"] * 3, "pattern_missing"]


def _send_bad_requests(stack):
    broken_form = {"Content-Type": f"multipart/form-data; boundary={MARKER}"}
    answers = [
        stack.http.post("/v1/jobs", content=MARKER),
        stack.http.post("/v1/jobs", content=f"--{MARKER}\r\n{MARKER} \0", headers=broken_form),
        stack.http.post("/v1/jobs", content=typed_pdf(), headers={"Pageline-Metadata": MARKER}),
        stack.http.post(f"/v1/jobs?lane={MARKER}&sha256={MARKER}", content=typed_pdf()),
        stack.http.post(f"/v1/jobs/{MARKER}/links", json=METADATA),
        stack.http.get(f"/v1/downloads/{MARKER}", headers={"User-Agent": MARKER}),
        stack.http.get(f"/{MARKER}", headers={"Authorization": f"Bearer {MARKER}"}),
    ]
    assert all(answer.is_client_error for answer in answers)


def topics(stack):
    """Each record that Pageline wrote, decompressed by the client. Only upstream writes intake."""
    names = AdminClient({"bootstrap.servers": stack.kafka, **outside.QUIET}).list_topics().topics
    for name in names.keys() - {"pageline.intake", "__transaction_state"}:
        for record in outside.read_records(stack.kafka, name):
            parts = (record.key(), record.value(), repr(record.headers()).encode())
            yield name, b"\n".join(filter(None, parts))


def metrics(stack):
    for target in json.loads((stack.data / "targets.json").read_text()):
        service = target["labels"]["service"]
        yield f"metrics of {service}", stack.probe(service, "/metrics").content


def files(folder):
    """Each name and file. The broker's own are compressed, so `topics` reads those."""
    for path in folder.rglob("*"):
        if "kafka" not in path.relative_to(folder).parts[:-1]:
            yield str(path), bytes(path)
            with suppress(FileNotFoundError, IsADirectoryError):
                yield str(path), path.read_bytes()


def leaks(*places):
    return {name for place in places for name, data in place if is_marked(data)}
