"""`pageline up`: the whole stack in the foreground."""

import logging
import os
import shlex
import signal
from contextlib import suppress
from pathlib import Path

import click

log = logging.getLogger(__name__)

_BANNER = """\
Pageline is ready. Ctrl-C stops it.

  API    {url}
  Kafka  {kafka}
  Logs   {logs}

In another terminal:

  set -a; . {client_env}; set +a
  pageline submit scan.pdf --wait --out out
"""


@click.command()
@click.option(
    "--data",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="Folder for jobs, keys and logs. It is made if need be, and kept private.",
)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    help="Port of the HTTP API.  [default: the one picked before, 8080, or any free port]",
)
def up(data: Path, port: int | None) -> None:
    """Run Kafka and every service on this machine, until stopped."""
    import asyncio

    logging.basicConfig(format="%(message)s", level=logging.ERROR, force=True)
    logging.getLogger("pageline").setLevel(logging.INFO)
    os.umask(0o077)
    with suppress(asyncio.CancelledError):
        asyncio.run(_run_until_signalled(data, port))


async def _run_until_signalled(data: Path, port: int | None) -> None:
    import asyncio

    task = asyncio.current_task()
    assert task
    signals = [signal.SIGTERM, signal.SIGINT]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup asks to outlive the terminal.
        signals.append(signal.SIGHUP)
    for number in signals:
        asyncio.get_running_loop().add_signal_handler(number, task.cancel)

    from pageline.local.data_folder import DataFolder
    from pageline.local.stack import running_stack

    folder = DataFolder(data)
    async with running_stack(folder, port) as client:
        click.echo(
            _BANNER.format(
                url=client["PAGELINE_URL"],
                kafka=client["PAGELINE_KAFKA"],
                logs=folder.path / "logs",
                client_env=shlex.quote(str(folder.client_env)),
            )
        )
        try:
            await asyncio.Future()
        finally:
            log.info("Stopping. The services finish the work in hand first.")
