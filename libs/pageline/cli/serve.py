import gc
import logging
import os
import resource
from importlib import import_module

import click

from pageline.errors import JobError, Reason, SetupError
from pageline.services import SERVICES


@click.command()
@click.argument("service", type=click.Choice(SERVICES))
def serve(service: str) -> None:
    """Run one service, with settings from the environment or from PAGELINE_CONFIG."""
    import uvloop

    from pageline.logs import log_as_json
    from pageline.runtime import run_service
    from pageline.settings import load_settings

    settings = load_settings()
    os.umask(0o077)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    log_as_json(service)
    run = import_module(f"pageline.services.{service}.service").run
    gc.freeze()  # Full collections then skip all that was imported.
    try:
        uvloop.run(run_service(service, settings, run))
    except Exception as error:
        while isinstance(error, ExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, SetupError):
            raise error from None
        if isinstance(error, JobError) and error.reason is Reason.ENGINE_UNAVAILABLE:
            raise SetupError(error.detail) from None
        logging.getLogger("pageline").error("service_crashed", exc_info=error)
        raise SystemExit(1) from None
