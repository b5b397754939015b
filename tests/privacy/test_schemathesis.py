"""Generated requests, valid and not. FUZZ_EXAMPLES=100 makes a longer run."""

import json
import math
import os
import subprocess
import sys

from tests import markers

OPERATORS = "^/v1/(operator|merchants)"
# Each call starts a renderer, and a random body is never a bundle.
TOO_SLOW = "PUT /v1/merchants/{name}/brand"


def operations_that_take_a_url(schema):
    """The stack would call whatever address was generated."""
    models = schema["components"]["schemas"]
    signs = ['"url"', *(f'/{name}"' for name in models if '"url"' in json.dumps(models[name]))]
    for path, operations in schema["paths"].items():
        for method, operation in operations.items():
            sent = json.dumps([operation.get("requestBody"), operation.get("parameters")])
            if any(sign in sent for sign in signs):
                yield f"{method.upper()} {path}"


def test_no_request_gets_a_server_error(stack, tmp_path):
    job = stack.client.wait(stack.client.submit(markers.typed_pdf()).job_id)
    with stack.http_as(stack.env["PAGELINE_OPERATOR_TOKEN"]) as operator:
        operator.post("/v1/merchants", json={"name": "spare"}).raise_for_status()
        spare = operator.post("/v1/operator/tokens", json={"scopes": ["operate"]}).json()
    # Ids from answers are used again, so what revokes or pauses is aimed at spare things.
    (tmp_path / "schemathesis.toml").write_text(f"""
        headers = {{ Authorization = "Bearer {stack.env["PAGELINE_TOKEN"]}" }}
        [parameters]
        "query.wait" = 0
        [[operations]]
        include-path-regex = "{OPERATORS}"
        headers = {{ Authorization = "Bearer {stack.env["PAGELINE_OPERATOR_TOKEN"]}" }}
        [operations.parameters]
        "path.name" = "spare"
        "path.token_id" = "{spare["token_id"]}"
        "path.target" = "intake"
        [[operations]]
        include-path-regex = "^/v1/jobs/.+/"
        parameters = {{ "path.job_id" = "{job.job_id}" }}
    """)
    left_out = TOO_SLOW, *operations_that_take_a_url(stack.http.get("/openapi.json").json())
    command = [
        *(sys.executable, "-m", "schemathesis.cli", "run", f"{stack.url}/openapi.json"),
        *(f"--exclude-name={name}" for name in left_out),
        *("--checks=not_a_server_error", "--phases=fuzzing", "--mode=all", "--seed=7"),
        *("--suppress-health-check=all", "--request-timeout=60", "--no-shrink"),
        f"--max-examples={os.environ.get('FUZZ_EXAMPLES', 4)}",
    ]

    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    stack.ask("resume", "intake")

    print(result.stdout, result.stderr)
    assert result.returncode == 0
    assert "Authentication failed" not in result.stdout


def test_values_that_no_generator_sends_get_an_answer(stack):
    half_a_pair = {"action": "redrive", "jobs": [{"merchant": "\ud800", "job_id": "", "epoch": 1}]}
    unbounded = {"topic": "pageline.intake", "rate": math.inf, "dry_run": True}

    with stack.http_as(stack.env["PAGELINE_OPERATOR_TOKEN"]) as operator:
        operator.headers["Content-Type"] = "application/json"
        decision = operator.post("/v1/operator/decisions", content=json.dumps(half_a_pair))
        replay = operator.post("/v1/operator/replay", content=json.dumps(unbounded))

    assert decision.status_code == 400
    assert replay.text.endswith('"end"\n')
