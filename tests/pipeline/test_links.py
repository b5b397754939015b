import random

from tests.stack import scan


def test_a_link_needs_no_token_serves_ranges_and_dies_with_its_job(stack):
    job = stack.client.wait(stack.client.submit(scan("Linked")).job_id)
    whole = stack.http.get(f"/v1/jobs/{job.job_id}/pdf").content
    url = stack.run("link", job.job_id).stdout.strip()

    with stack.http_as(None) as anyone:
        assert anyone.get(url).content == whole
        for asked, part in ("5-9", whole[5:10]), ("-7", whole[-7:]), ("9-", whole[9:]):
            answer = anyone.get(url, headers={"Range": f"bytes={asked}"})
            assert (answer.status_code, answer.content) == (206, part)
        assert anyone.get(url, headers={"Range": f"bytes={len(whole)}-"}).status_code == 416
        assert anyone.get(url.replace("downloads/l", "downloads/m")).status_code == 404

        stack.client.withdraw(job.job_id)
        assert anyone.get(url).status_code == 410
    logs = b"".join(file.read_bytes() for file in (stack.data / "logs").iterdir())
    assert url[-32:].encode() not in logs


def test_any_range_of_a_large_file_is_right(stack):
    chance = random.Random(1)
    data = scan("Padded") + chance.randbytes(1_500_000)
    path = f"/v1/jobs/{stack.client.submit(data).job_id}/source"

    for start in 65535, 65536, len(data) - 1, *(chance.randrange(len(data)) for _ in range(10)):
        last = chance.randrange(start, len(data) + 10)
        answer = stack.http.get(path, headers={"Range": f"bytes={start}-{last}"})
        assert answer.content == data[start : last + 1]
