from contextlib import closing

from tests import markers
from tests.otlp_receiver import attributes
from tests.outside import eventually
from tests.stack import scan


def objects(s3, but):
    with closing(s3.client()) as client:
        for found in client.list_objects_v2(Bucket=s3.bucket)["Contents"]:
            if (key := found["Key"]) != but:
                yield key, key.encode()
                try:
                    stored = client.get_object(Bucket=s3.bucket, Key=key)
                except client.exceptions.NoSuchKey:
                    continue
                yield key, stored["Body"].read() + repr(stored).encode()


def test_no_span_log_or_s3_object_holds_content(stack, s3, receiver):
    refused = markers.plant(stack, s3.put)
    last = stack.client.wait(stack.client.submit(scan("Last")).job_id).job_id

    def services_that_exported_it():
        spans = receiver.spans()
        return {name for name, span in spans if attributes(span).get("pageline.job_id") == last}

    eventually(lambda: services_that_exported_it() >= {"pageline-intake", "pageline-publisher"})
    spans = (("a span", body) for body in receiver.bodies)
    assert markers.leaks(spans, objects(s3, refused), markers.files(stack.data)) == set()
