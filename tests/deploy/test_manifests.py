import re

import yaml

from pageline.services import SERVICES
from pageline.settings import Settings
from tests.deploy.compose import ROOT, compose_services


def documents(name):
    return list(yaml.safe_load_all((ROOT / "deploy" / name).read_text()))


def test_every_service_is_deployed_and_scraped():
    sets = documents("kubernetes/services.yaml")
    (scraping,) = documents("compose/prometheus.yml")[0]["scrape_configs"]

    assert [one["spec"]["template"]["spec"]["containers"][0]["args"] for one in sets] == [
        compose_services()[one["metadata"]["name"]]["command"] for one in sets
    ]
    assert {one["metadata"]["name"] for one in sets} == set(SERVICES)
    assert set(scraping["dns_sd_configs"][0]["names"]) == set(SERVICES)


def test_compose_publishes_ports_on_loopback_only():
    ports = [port for one in compose_services().values() for port in one.get("ports", [])]

    assert {port.split(":")[0] for port in ports} == {"127.0.0.1"}


def test_kubernetes_uses_real_settings_and_scales_within_the_partitions():
    text = (ROOT / "deploy/kubernetes/kustomization.yaml").read_text()
    settings = dict(re.findall(r"PAGELINE_(\w+?)(?:_FILE)?=(.*)", text))
    largest = max(one["spec"]["maxReplicas"] for one in documents("kubernetes/autoscaling.yaml"))

    assert set(map(str.lower, settings)) <= Settings.model_fields.keys()
    assert largest <= int(settings["PARTITIONS"])
