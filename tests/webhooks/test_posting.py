"""Single deliveries, to servers that these tests start on loopback."""

import ssl
import subprocess
from contextlib import closing
from datetime import timedelta
from ipaddress import ip_network

import pytest

from pageline.jobs.model import now
from pageline.services.notifier import posting
from pageline.services.notifier.notices import Notice, retry_at
from pageline.webhooks.endpoints import Endpoint
from tests.webhook_receiver import Receiver

LOOPBACK = [ip_network("127.0.0.1/32")]
SECRET = "whsec_" + "A" * 32


async def post(url, allowed=LOOPBACK, seconds=60):
    with closing(posting.Poster(allowed, seconds)) as poster:
        return await poster.post(Endpoint(url, SECRET), Notice("msg_1", '{"é":1}'), now())


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
async def test_the_address_behind_a_name_is_what_is_judged(host):
    with Receiver() as receiver:
        url = receiver.url.replace("127.0.0.1", host)
        assert await post(url, allowed=[]) == ("address_not_allowed", None)
        assert not receiver.posts
        assert await post(url) == ("delivered", 204)
    (got,) = receiver.posts
    assert got.is_signed_by(SECRET)
    assert f"http://{got.headers['Host']}{got.path}" == url


async def test_no_redirect_is_followed_and_no_proxy_is_used(monkeypatch):
    with Receiver() as elsewhere:
        for name in ("http_proxy", "all_proxy"):
            monkeypatch.setenv(name, elsewhere.url)
        monkeypatch.setenv("no_proxy", "")
        with Receiver(f"HTTP/1.1 307 -\r\nLocation: {elsewhere.url}\r\n\r\n".encode()) as receiver:
            assert await post(receiver.url) == ("refused", 307)
    assert not elsewhere.posts


@pytest.mark.parametrize(
    ("answer", "seconds", "result"),
    [
        (None, 0.2, "timed_out"),
        (b"HTTP/1.1 200 -\r\nContent-Length: 99999999999\r\n\r\n", 60, "delivered"),
        (b"HTTP/1.1 200 -\r\n" + b"A: b\r\n" * 100_000, 60, "unreachable"),
        (b"not http\r\n\r\n", 60, "unreachable"),
    ],
    ids=["silence", "endless body", "endless headers", "noise"],
)
async def test_an_answer_is_capped_in_time_and_size(answer, seconds, result):
    with Receiver(answer) as receiver:
        assert (await post(receiver.url, seconds=seconds)).result == result


async def test_the_certificate_must_be_trusted_and_name_the_host(tmp_path, monkeypatch):
    make = "openssl req -x509 -newkey ed25519 -nodes -keyout key -out cert -subj /CN=localhost"
    names = ["-addext", "subjectAltName=DNS:localhost"]
    subprocess.run([*make.split(), *names], cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    with Receiver(tls=tls) as receiver:
        url = f"https://localhost:{receiver.server_port}/"
        assert (await post(url)).result == "unreachable"
        trust = ssl.create_default_context(cafile=tmp_path / "cert")
        monkeypatch.setattr(posting, "_trust", lambda: trust)
        assert (await post(url.replace("localhost", "127.0.0.1"))).result == "unreachable"
        assert (await post(url)).result == "delivered"


@pytest.mark.parametrize("chance", [0, 1])
def test_retries_slow_down_and_end_after_about_a_day(chance):
    times = [now()]
    while again := retry_at(Notice("", "", times[0], len(times)), times[-1], chance):
        times.append(again)
    assert times[1] - times[0] <= timedelta(seconds=2)
    assert timedelta(hours=24) <= times[-1] - times[0] <= timedelta(hours=28)
    assert 15 <= len(times) <= 17
