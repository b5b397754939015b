from tests.otlp_receiver import attributes
from tests.outside import eventually
from tests.stack import scan

SERVICES = {"intake", "ledger", "preprocessing", "ocr", "validation", "publisher", "cleanup"}


def whole_trace(receiver, job_id):
    def find():
        spans = list(receiver.spans())
        ids = {s.trace_id for _, s in spans if attributes(s).get("pageline.job_id") == job_id}
        trace = [(service, span) for service, span in spans if span.trace_id in ids]
        working = {service for service, span in trace if span.name.endswith(("process", "jobs"))}
        announced = any(span.name == "pageline.ready send" for _, span in trace)
        return announced and working >= {f"pageline-{name}" for name in SERVICES} and (ids, trace)

    (trace_id,), trace = eventually(find)
    return trace_id.hex(), {span.name for _, span in trace}


def test_an_upload_is_one_trace_through_http_kafka_storage_and_every_stage(stack, receiver):
    job = stack.client.submit(scan("traced"))

    _, names = whole_trace(receiver, job.job_id)

    assert {"POST /v1/jobs", "pageline.facts send", "pageline.ready send"} <= names
    assert {"S3.PutObject", "pageline.ocr.interactive process"} <= names


def test_an_event_continues_upstreams_trace_and_carries_nothing_else_of_it(stack, s3, receiver):
    trace_id, events = "5" * 32, []
    for parent in b"\xff\xfe", f"00-{trace_id}-{'6' * 16}-01".encode():
        data, key = scan("traced"), f"inbox/demo/Wolframite{len(events)}"
        s3.put(key, data)
        headers = {"traceparent": parent, "tracestate": "a=Wolframite", "baggage": "b=Wolframite"}
        events.append(
            stack.send_event(data, object_key=key, headers=headers, event_id=f"Rutile{len(events)}")
        )

    own, continued = (whole_trace(receiver, stack.receipt(one)["job_id"])[0] for one in events)

    assert own != continued == trace_id
    assert not any(b"Wolframite" in body or b"Rutile" in body for body in receiver.bodies)
