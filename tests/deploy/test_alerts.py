import json
import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]
RULES = ROOT / "deploy/prometheus/alerts.yml"
CASES = RULES.with_name("alerts.test.yml")
ALERTS = re.findall(r"- alert: (\w+)", RULES.read_text())


def promtool(*arguments):
    result = subprocess.run([ROOT / ".tools/promtool", *arguments], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_each_alert_fires_when_it_should():
    promtool("test", "rules", CASES)
    fired = re.findall(r"alertname: (\w+)\n +exp_alerts:\n", CASES.read_text())
    assert set(fired) == set(ALERTS)


def test_each_alert_is_in_the_manual_and_links_to_a_runbook():
    headings = re.findall(r"^## (.+)", (ROOT / "docs/runbooks.md").read_text(), re.MULTILINE)
    sections = {f"docs/runbooks.md#{heading.lower().replace(' ', '-')}" for heading in headings}
    links = re.findall(r"runbook_url: (\S+)", RULES.read_text())
    assert len(links) == len(ALERTS)
    assert set(links) <= sections
    assert re.findall(r"\| `(Pageline\w+)`", (ROOT / "docs/monitoring.md").read_text()) == ALERTS


def test_the_dashboard_starts_with_job_age_and_its_queries_parse(tmp_path):
    panels = json.loads((ROOT / "deploy/grafana/pageline.json").read_text())["panels"]
    queries = [target["expr"] for panel in panels for target in panel["targets"]]
    assert "pageline_oldest_job_age_seconds" in queries[0]
    rules = [
        {"record": f"query{number}", "expr": query.replace("$__rate_interval", "1m")}
        for number, query in enumerate(queries)
    ]
    (tmp_path / "rules.yml").write_text(json.dumps({"groups": [{"name": "all", "rules": rules}]}))
    promtool("check", "rules", tmp_path / "rules.yml")
