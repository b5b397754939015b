import re
from ipaddress import ip_address

from tests.pipeline.batching import PERIOD, record
from tests.stack import scan

ADDRESS = re.compile(r'(\w+)\(.*?_port=htons\((\d+)\).*?(?:inet_addr\(|AF_INET6, )"([^"]+)"')
DNS = "53"


def is_loopback(text):
    address = ip_address(text)
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def test_from_its_start_the_stack_uses_no_address_beyond_loopback(stack, tmp_path):
    (tmp_path / "scan.png").write_bytes(scan("Offline"))
    referral = stack.client.submit_referral(record(), "offline", PERIOD)
    assert stack.run("submit", tmp_path / "scan.png", "--out", tmp_path).returncode == 0
    assert stack.client.wait(referral.job_id).state == "ready"

    used = set(ADDRESS.findall((stack.data.parent / "network").read_text()))

    for port in (address.rpartition(":")[2] for address in (stack.url, stack.kafka)):
        assert {call for call, at, _ in used if at == port} >= {"bind", "connect"}
    # A resolver on loopback would pass the name on.
    assert {one for one in used if not is_loopback(one[2]) or one[1] == DNS} == set()
