"""The runs of `make chaos`, each with the kind of finding that it must produce, if any."""

from dataclasses import replace

from tests.chaos.plan import Plan

_SMALL = Plan(jobs=20, faults=3, patience_seconds=90)

SUITE = {
    "seed-1": (Plan(seed=1), None),
    "seed-2": (Plan(seed=2), None),
    "seed-3": (Plan(seed=3, brokers=3), None),
    "outage": (
        # The deadline is shorter than the outage, which therefore must not count towards it.
        Plan(
            jobs=150,
            faults=1,
            only=("store_outage",),
            bad_files=False,
            outage_seconds=300,
            deadline_seconds=240,
        ),
        None,
    ),
    **{
        sabotage: (replace(_SMALL, sabotage=sabotage, only=(kind,)), finding)
        for sabotage, kind, finding in (
            ("no_put_if_absent", "late_writers", "checksum"),
            ("no_transaction", "exit_between_event_and_state", "doubled"),
            ("early_commit", "exit_after_ocr", "stuck"),
        )
    },
}
