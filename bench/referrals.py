"""A month's JSON referrals against a bare WeasyPrint loop, and the commands on what they leave."""

import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import click

from bench import pages
from bench.peer import CORES
from bench.ratios import Ratio, say
from bench.stacks import Stack, fresh_stack, temporary_folder, wait_until
from pageline.api.operations import JobFilter
from pageline.cli.display import print_table
from pageline.documents.reports.samples import RECORD_SUBJECT

_LOOP_RECORDS = 150
_SMALL_SHARE = 20
_IDLE_SECONDS = 20


def measure(records: int) -> list[Ratio]:
    """The loop's rate does not depend on the count, so it runs a sample before and after."""
    say("Start-up, and an idle stack")
    began = time.monotonic()
    with fresh_stack() as stack, ProcessPoolExecutor(CORES, get_context("spawn")) as loops:
        click.echo(f"`up` was ready after {time.monotonic() - began:.1f} s.")

        def loop_rate() -> float:
            return sum(loops.map(_plain_loop, [_LOOP_RECORDS] * CORES))

        small = max(1, records // _SMALL_SHARE)
        say(f"{small} referrals")
        _submit(stack, "small", small)
        timed = [_commands(stack, "small")]
        idle = _idle_share(stack)
        say(f"{records} referrals")
        rates, before = [loop_rate()], stack.cpu_seconds()
        ours = records / _submit(stack, "large", records)
        spent = stack.cpu_seconds() - before
        rates.append(loop_rate())
        timed.append(_commands(stack, "large"))
    rows = [(name, f"{1000 * cpu / records:.1f}") for name, cpu in spent.most_common()]
    print_table(("PROCESS", "CPU MS A REFERRAL"), rows)
    seconds = {name: [one[name] for one in timed] for name in timed[0]}
    print_table(
        ("SECONDS", f"{small} JOBS", f"{records} JOBS"),
        [(name, *(f"{one:.2f}" for one in times)) for name, times in seconds.items()],
    )
    basis = f"{ours:.1f} / {sum(rates) / len(rates):.1f} a second, {records} referrals"
    busiest = ", ".join(f"{name} {share:.1%}" for name, share in idle.most_common(3))
    return [
        Ratio("Referrals / a WeasyPrint loop", [ours / one for one in rates], basis, at_least=0.8),
        Ratio("Share of a core when idle", [idle.total()], busiest, at_most=0.05),
    ]


def _submit(stack: Stack, merchant: str, records: int) -> float:
    stack.add_merchant(merchant)
    with temporary_folder() as folder:
        for number in range(records):
            (folder / f"{number}.json").write_bytes(pages.record(number))
        rows = (f"R{number},{number}.json\n" for number in range(records))
        (manifest := folder / "manifest.csv").write_text("referral_id,path\n" + "".join(rows))
        options = "--period", "2030-01", "--wait"
        return stack.run("batch", "submit", manifest, *options, merchant=merchant)


def _plain_loop(records: int) -> float:
    """Reports a second, with the same template, and nothing stored."""
    from weasyprint import CSS, HTML

    from pageline.documents.reports.render import page_source

    def render(number: int) -> None:
        html, css, base_url, fetcher = page_source(pages.record(number), RECORD_SUBJECT, None)
        sheet = CSS(string=css, base_url=base_url, url_fetcher=fetcher)
        HTML(string=html, base_url=base_url, url_fetcher=fetcher).write_pdf(stylesheets=[sheet])

    for number in range(5):
        render(number)
    began = time.monotonic()
    for number in range(records):
        render(number)
    return records / (time.monotonic() - began)


def _commands(stack: Stack, merchant: str) -> dict[str, float]:
    (batch,) = stack.operator.batches(merchant)
    (job,) = stack.operator.jobs(JobFilter(merchant=merchant), 1)
    whose = "--merchant", merchant
    replay = "replay", "--topic", "facts", "--from", "earliest", *whose, "--rate", 1e6
    with temporary_folder() as out:
        commands = {
            "--help": ("--help",),
            "status": ("status", job.job_id),
            "jobs list": ("jobs", "list", *whose),
            "top --once": ("top", "--once"),
            "batch status": ("batch", "status", batch.batch_id),
            "verify": ("verify", *whose),
            "audit export": ("audit", "export", "--out", out / "audit.jsonl"),
            "batch proof, with downloads": ("batch", "proof", batch.batch_id, "--out", out / "p"),
            "reprocess --dry-run": ("reprocess", *whose, "--dry-run"),
            "replay of facts": (*replay, "--yes"),
        }
        return {name: stack.run(*words, merchant=merchant) for name, words in commands.items()}


def _idle_share(stack: Stack) -> Counter[str]:
    wait_until(lambda: not any(one.tasks for one in stack.operator.overview().stages), "rest")
    time.sleep(_IDLE_SECONDS / 2)
    before = stack.cpu_seconds()
    time.sleep(_IDLE_SECONDS)
    spent = stack.cpu_seconds() - before
    return Counter({name: seconds / _IDLE_SECONDS for name, seconds in spent.items()})
