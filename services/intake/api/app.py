"""The routes, put together."""

from importlib.metadata import version
from typing import Any

from fastapi import FastAPI
from pydantic import TypeAdapter

from pageline.api.jobs import Problem
from pageline.observe import tracing
from pageline.services.intake.api import (
    audit,
    batches,
    console,
    downloads,
    figures,
    holds,
    jobs,
    merchants,
    operations,
    previews,
    problems,
    tokens,
    uploads,
    webhooks,
)
from pageline.services.intake.api.bodies import limit_json
from pageline.services.intake.api.context import Context


def make_app(context: Context) -> FastAPI:
    problem: dict[str, Any] = {
        "description": "Problem details",
        "content": {problems.MEDIA_TYPE: {"schema": TypeAdapter(Problem).json_schema()}},
    }
    app = FastAPI(
        title="Pageline",
        version=version("pageline"),
        # Both pages would make the reader's browser load scripts from other hosts.
        docs_url=None,
        redoc_url=None,
        # FastAPI's own telemetry records exception messages and raw paths.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        responses={"4XX": problem, "5XX": problem},
        exception_handlers=dict.fromkeys(problems.HANDLED, problems.as_problem),
    )
    app.state.context = context
    app.add_middleware(limit_json)
    for routes in (
        uploads,
        jobs,
        downloads,
        tokens,
        merchants,
        operations,
        figures,
        batches,
        audit,
        holds,
        webhooks,
        previews,
        console,
    ):
        app.include_router(routes.router)
    if tracing.is_on():
        from opentelemetry.instrumentation.fastapi import FastAPIInstrumentor  # slow to import

        FastAPIInstrumentor.instrument_app(app, exclude_spans=["receive", "send"])
    return app
