"""Every route of /openapi.json, so that a new one is held to the same rules."""

import secrets
from types import SimpleNamespace

import pytest

from pageline.api.batches import Member
from pageline.client import Client
from tests import markers
from tests.outside import eventually
from tests.stack import sha256

MERCHANT = "submit read"
KINDS = {"submit", "read", MERCHANT, "index", "operate"}
OPEN = {"/v1/downloads/{link}"}
NOTHING = {"job_id": "0" * 32, "batch_id": "0" * 32}


def allowed(route):
    """The kinds of token that may call it."""
    if route.path.startswith(("/v1/operator/", "/v1/merchants")):
        return {"operate"}
    if route.path == "/v1/public-key":
        return KINDS
    if route.path == "/v1/audit":
        return {"read", MERCHANT, "operate"}
    if route.path.startswith("/v1/webhook"):
        return {MERCHANT}
    if route.path.startswith("/v1/jobs/") and route.path.endswith(("/{name}", "/links")):
        return {"read", MERCHANT, "index"}
    return {"read" if route.method == "get" else "submit", MERCHANT}


class Names(dict):
    def __missing__(self, name):
        return {"name": "text", "number": 1, "page": 1}.get(name, "none")


@pytest.fixture(scope="module")
def routes(stack):
    paths = stack.http.get("/openapi.json").json()["paths"]
    assert paths.keys() > OPEN
    return [SimpleNamespace(method=m, path=p) for p in paths.keys() - OPEN for m in paths[p]]


@pytest.fixture(scope="module")
def call(stack):
    def send(route, token, ids=NOTHING, **query):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        body = {"artifact": "text"} if route.path.endswith("/links") else None
        path = route.path.format_map(Names(ids))
        return http.request(route.method, path, headers=headers, json=body, params=query)

    with stack.http_as(None) as http:
        yield send


@pytest.fixture(scope="module")
def operator(stack):
    with stack.http_as(stack.env["PAGELINE_OPERATOR_TOKEN"]) as http:
        yield http


def add_merchant(operator):
    return operator.post("/v1/merchants", json={"name": f"m{secrets.token_hex(4)}"}).json()


def add_token(operator, kind, merchant):
    wanted = {"scopes": kind.split(), "merchants": [] if kind == "operate" else [merchant]}
    return operator.post("/v1/operator/tokens", json=wanted).raise_for_status().json()


@pytest.fixture(scope="module")
def owner(stack, operator):
    """A merchant with a marked referral, in a closed batch."""
    added, data = add_merchant(operator), markers.typed_pdf()
    with Client(stack.url, added["token"]) as client:
        batch = client.seal_batch(markers.PERIOD, [Member(1, "r1", sha256(data))])
        job = client.submit_referral(data, "r1", markers.PERIOD, metadata=markers.METADATA)
        eventually(lambda: client.batch(batch.batch_id).state == "closed")
    return SimpleNamespace(**added, ids={"job_id": job.job_id, "batch_id": batch.batch_id})


def test_no_route_answers_without_a_live_token(routes, call, operator, owner):
    revoked = [add_token(operator, kind, owner.name) for kind in KINDS]
    for token in revoked:
        operator.delete(f"/v1/operator/tokens/{token['token_id']}").raise_for_status()
    gone = add_merchant(operator)
    operator.post(f"/v1/merchants/{gone['name']}/revoke").raise_for_status()
    tokens = [None, "pl_unknown", sha256(owner.token.encode())]

    for route in routes:
        for token in *tokens, *(one["token"] for one in (gone, *revoked)):
            assert call(route, token, owner.ids).status_code == 401, route


def test_each_route_takes_its_scope_and_no_other(routes, call, operator, owner):
    tokens = {kind: add_token(operator, kind, owner.name)["token"] for kind in KINDS}

    for route in routes:
        for kind in KINDS - allowed(route):
            assert call(route, tokens[kind], owner.ids).status_code == 403, (route, kind)
        for kind in allowed(route):
            status = call(route, tokens[kind]).status_code
            assert status not in (401, 403, 500), (route, kind)


def test_another_merchants_things_look_like_missing_ones(routes, call, operator, owner):
    def seen(answer):
        return answer.status_code, answer.content, {**answer.headers, "date": None}

    stranger = add_merchant(operator)["name"]
    tokens = {kind: add_token(operator, kind, stranger)["token"] for kind in (MERCHANT, "index")}

    for route in routes:
        for token in (tokens[kind] for kind in allowed(route) & tokens.keys()):
            if "_id}" in route.path:
                theirs = call(route, token, owner.ids, merchant=owner.name)
                assert theirs.status_code == 404, route
                assert seen(theirs) == seen(call(route, token)), route
            elif route.method == "get":
                assert owner.name not in call(route, token).text, route
                named = (call(route, token, merchant=name) for name in (owner.name, "nobody"))
                assert seen(next(named)) == seen(next(named)), route
    for route in routes:
        if route.method == "get" and "_id}" in route.path and MERCHANT in allowed(route):
            assert call(route, owner.token, owner.ids).status_code == 200, route


def test_the_operators_token_gets_no_content(stack, routes, call, owner):
    def marked(token):
        reading = (one for one in routes if one.method == "get" or one.path.endswith("/verify"))
        answers = ((one.path, call(one, token, owner.ids, merchant=owner.name)) for one in reading)
        return markers.leaks((path, answer.content) for path, answer in answers)

    assert len(marked(owner.token)) >= 4
    assert marked(stack.env["PAGELINE_OPERATOR_TOKEN"]) == set()


def test_a_large_json_body_is_refused_before_it_is_held_in_memory(stack):
    with stack.http_as(None) as anyone:
        chunks = iter([b'{"name": "', b"a" * 2_000_000, b'"}'])
        headers = {"Content-Type": "application/json"}
        assert anyone.post("/v1/merchants", content=chunks, headers=headers).status_code == 413
