"""The guard as a pure function. Nothing here opens a socket."""

from ipaddress import ip_network

import pytest

from pageline.settings import Settings
from pageline.webhooks.addresses import check_url, may_connect

NOT_GLOBAL = """
    0.0.0.0 10.1.2.3 100.64.0.1 127.0.0.1 169.254.1.1 172.16.0.1 192.0.0.8 192.168.1.1 198.18.0.1
    203.0.113.1 224.0.0.1 240.0.0.1 255.255.255.255 :: ::1 ::10.0.0.1 ::ffff:10.0.0.1
    64:ff9b::10.0.0.1 64:ff9b:1::1 2001::1 2001:db8::1 2002:a00:1::1 fc00::1 fe80::1%eth0 fec0::1
    ff0e::1
"""
OFFICE = [ip_network("10.1.0.0/16")]


@pytest.mark.parametrize("address", NOT_GLOBAL.split())
def test_an_address_that_is_not_global_is_refused(address):
    assert not may_connect(address, "https", [])


@pytest.mark.parametrize("address", ["93.184.215.14", "2a00::1", "64:ff9b::93.184.215.14"])
def test_a_global_address_needs_https_whatever_is_allowed(address):
    assert may_connect(address, "https", [])
    assert not may_connect(address, "http", [ip_network("0.0.0.0/0"), ip_network("::/0")])


def test_the_operator_opens_only_the_listed_networks(monkeypatch):
    monkeypatch.setenv("PAGELINE_WEBHOOK_NETWORKS", "10.1.0.0/16, fd00::/8")
    allowed = Settings().webhook_networks
    tried = ("10.1.2.3", "::ffff:10.1.2.3", "fd00::1", "10.2.0.1", "127.0.0.1")
    assert [may_connect(one, "http", allowed) for one in tried] == [True] * 3 + [False] * 2


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("", "must look like"),
        ("hooks.example/secret", "must look like"),
        ("ftp://hooks.example/secret", "must look like"),
        ("https://hooks.example:70000/secret", "must look like"),
        ("https://hooks..example/secret", "must look like"),
        ("https://xn--/secret", "must look like"),
        ("https://hooks.example/\r\nsecret: 1", "must look like"),
        ("https://hooks.example/secret\ud800", "must look like"),
        ("https://me:secret@hooks.example/", "no user or password"),
        ("https://hooks.example/" + "secret" * 400, "at most 2000"),
        ("http://hooks.example/secret", "PAGELINE_WEBHOOK_NETWORKS"),
        ("https://[::1]/secret", "PAGELINE_WEBHOOK_NETWORKS"),
    ],
    ids=lambda text: ascii(text[:40]),
)
def test_a_url_that_can_never_work_is_refused_without_being_repeated(url, cause):
    with pytest.raises(ValueError, match=cause) as refusal:
        check_url(url, [])
    assert "secret" not in str(refusal.value)
    check_url("https://bücher.example:8443/a?b=c", [])
    check_url("http://10.1.0.9/", OFFICE)
