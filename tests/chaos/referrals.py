"""A month's referrals close with exact counts and a true proof, while the publishers are killed."""

import json
import os
import random
import shutil
import signal
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, contextmanager
from pathlib import Path

import click

from pageline.client import Client
from tests import outside
from tests.chaos.plan import Plan
from tests.chaos.rig import MERCHANTS, Rig, StalledError, replicas
from tests.pipeline.batching import PERIOD, record
from tests.stack import PAGELINE, scan

MERCHANT = MERCHANTS[0]
# Of each hundred rows. The rest are good records.
_KINDS = {20: "scan", 40: "twin", 50: "repeat", 60: "malformed", 70: "foreign", 80: "missing"}
_REASONS = {"malformed": "malformed", "foreign": "not_owner", "missing": "object_missing"}
_STORED = r"publisher created archive/"
_KILLS = {0.1: None, 0.25: _STORED, 0.4: r"publisher create archive/", 0.55: None, 0.7: None}
"""When this share of the rows has ended, a publisher dies: at that point, or wherever it is."""


@click.command()
@click.option("--referrals", type=click.IntRange(200), default=10_000, show_default=True)
@click.option("--seed", type=int, default=1, help="Fixes the kills' targets and the tampering.")
def main(referrals, seed):
    # A shell's background job starts with SIGINT ignored, which `batch submit` would inherit.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    folder, chance = Path(tempfile.mkdtemp(prefix="pageline-chaos-referrals-")), random.Random(seed)
    _say(f"{referrals} referrals, in {folder}, which is kept if the run fails")
    expected = _write_month(folder / "month", referrals)
    with Rig(folder, Plan()) as rig, Client(rig.urls[0], rig.tokens[MERCHANT]) as client:
        month = Month(rig, client, chance)
        batch, adopted = month.send(referrals)
        month.command("batch", "proof", batch["batch_id"], "--out", folder / "proof")
        (folder / "key.pem").write_bytes(client.public_key())
        outcomes = json.loads((folder / "proof" / "proof.json").read_text())["outcomes"]
        _check_outcomes(batch, outcomes, expected)
        month.check_once_only(batch, outcomes, adopted)
    _check_proof(folder, chance)
    shutil.rmtree(folder)
    _say("referrals: passed")


def _write_month(folder, count):
    """Returns each row's outcome, its reason, and the row of its original."""
    folder.mkdir()
    lines, expected = ["referral_id,path"], {}
    for row in range(2, count + 2):
        kind, name, file = _KINDS.get(row % 100), f"R-{row}", folder / str(row)
        if kind in ("twin", "repeat"):
            name, file = name if kind == "twin" else f"R-{row - 1}", folder / str(row - 1)
            expected[row] = "duplicate", "duplicate", row - 1
        elif kind in _REASONS:
            expected[row] = "rejected", _REASONS[kind], None
            if kind != "missing":
                file.write_bytes(record(organisation_id="x")[: -1 if kind == "malformed" else None])
        else:
            expected[row] = "archived", None, None
            file.write_bytes(scan(f"Referral {row}") if kind else record(referral_id=name))
        lines.append(f"{name},{file.name}")
    (folder / "manifest.csv").write_text("\n".join(lines))
    return expected


class Month:
    def __init__(self, rig, client, chance):
        self._rig, self._client, self._chance = rig, client, chance
        self._env = os.environ | {
            "PAGELINE_URL": rig.urls[0],
            "PAGELINE_TOKEN": rig.tokens[MERCHANT],
        }

    def command(self, *arguments):
        subprocess.run([*PAGELINE, *arguments], env=self._env, check=True)

    def send(self, count):
        """Returns the closed batch, and the job whose publisher died with its archive stored."""
        rig, began = self._rig, time.monotonic()
        with self._submitting() as first:
            (sealed,) = rig.until("the batch is sealed", self._client.batches)
            first.send_signal(signal.SIGINT)
        with self._submitting() as second:
            points = {}
            for share, point in _KILLS.items():
                self._follow(sealed.batch_id, lambda now, s=share: now.pending <= count * (1 - s))
                points[point] = self._kill_publisher(sealed.batch_id, point)
            self._follow(sealed.batch_id, lambda now: now.state == "closed")
            batch = json.loads(second.communicate(timeout=600)[0])
        _say(f"closed after {time.monotonic() - began:.0f} s: {batch}")
        _require(batch["batch_id"] == sealed.batch_id, "the second submit resumed the first")
        _require(second.returncode == 1, "submit exits 1 for the rejected rows")
        return batch, points[_STORED].split("/")[-2]

    @contextmanager
    def _submitting(self):
        manifest = self._rig.folder / "month" / "manifest.csv"
        command = [*PAGELINE, "batch", "submit", manifest, "--period", PERIOD, "--wait", "--json"]
        with ExitStack() as stack:
            log = stack.enter_context((self._rig.folder / "submit.log").open("a"))
            process = stack.enter_context(
                subprocess.Popen(command, env=self._env, stdout=subprocess.PIPE, stderr=log)
            )
            stack.callback(process.kill)
            yield process
            process.wait(60)

    def _follow(self, batch_id, has_arrived):
        last, moved_at = None, time.monotonic()
        while not has_arrived(status := self._client.batch(batch_id)):
            if status != last:
                last, moved_at = status, time.monotonic()
            elif time.monotonic() - moved_at > self._rig.plan.patience_seconds:
                raise StalledError(f"the batch is stuck: {status.waiting_for}")
            time.sleep(status.expected / 3000)

    def _kill_publisher(self, batch_id, point):
        rig = self._rig
        rig.until_all_are_up()
        exits = {name: rig.processes[name].exits for name in replicas("publisher")}
        status = self._client.batch(batch_id)
        _require(status.pending, "work is left when a publisher is killed")
        if point:
            trap = rig.traps.arm(point, "exit")
            name, point = rig.until(f"a publisher passes `{point}`", lambda: rig.traps.sprung(trap))
        else:
            name = self._chance.choice(list(exits))
            rig.processes[name].send_signal(signal.SIGKILL)
        rig.until(f"{name} has died", lambda: rig.processes[name].exits > exits[name])
        _say(f"killed {name} with {status.pending} rows pending, at: {point or 'any point'}")
        return point

    def check_once_only(self, batch, outcomes, adopted):
        rig = self._rig
        jobs = Counter(one["job_id"] for one in outcomes if one["outcome"] == "archived")
        ready = Counter(one["job_id"] for one in outside.read(rig.kafka, "pageline.ready"))
        _require(ready == jobs, "each archived member has one ready event")
        trail = (one for one in self._client.audit() if one.get("action") == "archived")
        _require(Counter(one["job_id"] for one in trail) == jobs, "and one `archived` record")
        closings = outside.read(rig.kafka, "pageline.batches", state="closed")
        _require([one["batch_id"] for one in closings] == [batch["batch_id"]], "one closing")
        _require(self._client.status(adopted).render_ms == 0, "the stored archive was adopted")
        _require(rig.command("verify").returncode == 0, "`pageline verify` is clean")


def _check_outcomes(batch, outcomes, expected):
    counts = Counter(outcome for outcome, _, _ in expected.values())
    found = Counter({name: batch[name] for name in ("archived", "duplicate", "rejected", "failed")})
    _require(found == counts and batch["expected"] == len(expected), f"the counts are {counts}")
    rows = {one["job_id"]: one["row"] for one in outcomes if one["outcome"] == "archived"}
    for one in outcomes:
        ending = one["outcome"], one.get("reason"), rows.get(one.get("original"))
        _require(ending == expected[one["row"]], f"{one} is {expected[one['row']]}")


def _check_proof(folder, chance):
    proof = folder / "proof"

    def verify():
        command = [*PAGELINE, "batch", "verify", proof, "--key", folder / "key.pem"]
        return subprocess.run(command, capture_output=True, text=True)

    result = verify()
    _say(result.stdout + result.stderr)
    _require(result.returncode == 0, "the proof verifies")
    archive = chance.choice(sorted((proof / "archives").iterdir()))
    for file in (archive, proof / "audit.jsonl", proof / "proof.json"):
        whole = file.read_bytes()
        # A digit for a digit, so that the JSON stays well formed.
        at = whole.index(b"2", chance.randrange(len(whole) // 2))
        file.write_bytes(whole[:at] + b"3" + whole[at + 1 :])
        result = verify()
        _say(f"with one byte of {file.name} changed: {result.stderr.strip()}")
        _require("The proof FAILS" in result.stderr and result.returncode == 1, "the proof fails")
        file.write_bytes(whole)


def _require(holds, claim):
    if not holds:
        raise click.ClickException(f"referrals: FAILED. This is not so: {claim}.")


def _say(line):
    click.echo(f"{time.strftime('%X')} {line}")


if __name__ == "__main__":
    main(prog_name="python -m tests.chaos.referrals")
