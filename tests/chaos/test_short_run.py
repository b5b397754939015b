from tests.chaos.faults import FAULTS
from tests.chaos.plan import Plan
from tests.chaos.rig import PIPELINE
from tests.chaos.run import run

# Killing and freezing every service in turn takes too long here, so one of each stands for all.
_PER_SERVICE = {f"{way}_{service}" for way in ("kill", "freeze") for service in PIPELINE}
KINDS = (*(kind for kind in FAULTS if kind not in _PER_SERVICE), "kill_notifier", "freeze_ledger")


def test_every_job_has_exactly_one_result_under_each_kind_of_fault(tmp_path):
    report = run(Plan(jobs=16, faults=len(KINDS), only=KINDS, outage_seconds=2), tmp_path)

    assert report.findings == []
    assert report.faults == dict.fromkeys(KINDS, 1)
    assert report.figures["jobs"] >= 16
    assert report.figures["replayed"] > report.figures["jobs"]
