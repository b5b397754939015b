"""`make bench`."""

import os
from pathlib import Path

import click

from bench import lanes, referrals, scale, scans, warehouse, ways
from bench.corpus import draw_documents, find_documents
from bench.ratios import Ratio, print_ratios
from bench.stacks import temporary_folder

_PARTS = ("scans", "referrals", "lanes", "ways", "warehouse", "scale")
_COUNT = click.IntRange(1)


@click.command(context_settings={"show_default": True})
@click.argument("parts", nargs=-1, type=click.Choice(_PARTS))
@click.option(
    "--corpus",
    multiple=True,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A folder of scans and typed PDFs. Repeatable. By default, pages are drawn.",
)
@click.option(
    "--ocrmypdf",
    type=click.Path(path_type=Path),
    default=".tools/ocrmypdf/bin/python",
    help="A Python that has OCRmyPDF.",
)
@click.option("--rounds", type=_COUNT, default=3, help="scans: turns for each side.")
@click.option("--records", type=_COUNT, default=10_000, help="referrals: the batch's size.")
@click.option("--backlog", type=_COUNT, default=2000, help="lanes: batch pages waiting.")
@click.option("--jobs", type=_COUNT, default=100, help="warehouse: jobs to send.")
@click.option("--stored", type=click.IntRange(10_001), default=1_000_000, help="scale: jobs.")
def main(
    parts: tuple[str, ...],
    corpus: tuple[Path, ...],
    ocrmypdf: Path,
    rounds: int,
    records: int,
    backlog: int,
    jobs: int,
    stored: int,
) -> None:
    """Run the named PARTS, or all, each on a fresh stack. Exits 1 if a target is missed."""
    parts = parts or _PARTS
    ratios: list[Ratio] = []
    try:
        if "scans" in parts:
            with temporary_folder() as folder:
                documents = find_documents(corpus) if corpus else draw_documents(folder)
                ratios += scans.measure(documents, ocrmypdf, rounds)
        if "referrals" in parts:
            ratios += referrals.measure(records)
        if "lanes" in parts:
            ratios += lanes.measure(backlog, jobs=20, seconds=25)
        if "ways" in parts:
            ways.measure()
        if "warehouse" in parts:
            warehouse.measure(jobs)
        if "scale" in parts:
            ratios += scale.measure(stored)
    finally:
        click.echo(f"\n{os.cpu_count()} cores")
        print_ratios(ratios)
    raise SystemExit(not all(ratio.met for ratio in ratios))


if __name__ == "__main__":
    main(prog_name="python -m bench")
