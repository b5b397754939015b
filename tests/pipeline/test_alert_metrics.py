import re
import secrets
from contextlib import suppress
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from pageline.services import SERVICES
from tests.outside import eventually
from tests.stack import scan

DEPLOY = Path(__file__).parents[2] / "deploy"


def test_every_metric_in_the_rules_and_the_dashboard_is_exported(stack):
    files = DEPLOY / "prometheus/alerts.yml", DEPLOY / "grafana/pageline.json"
    named = {name for file in files for name in re.findall(r"pageline_\w+", file.read_text())}
    assert named
    for document in (scan("Counted"), b"%PDF-1.7\n" + secrets.token_bytes(8)):
        stack.client.wait(stack.client.submit(document).job_id)

    def missing():
        pages = (stack.probe(service, "/metrics").text for service in SERVICES)
        families = (family for page in pages for family in text_string_to_metric_families(page))
        return named - {sample.name for family in families for sample in family.samples}

    with suppress(AssertionError):  # The assertion below names them.
        eventually(lambda: not missing())
    assert missing() == set()
