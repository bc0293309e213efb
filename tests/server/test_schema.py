"""Requests generated from the OpenAPI schema, valid and not, against a real server.

For a longer search: SCHEMA_EXAMPLES=300 pytest tests/server/test_schema.py --timeout 0
"""

import os

import pytest
import schemathesis
from hypothesis import Phase, given, settings, strategies
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from rna.server import Keys, create_app
from tests.server.desk import ANSWERED, REFUND, UNCERTAIN, Desk
from tests.server.hosting import ADMIN, CUSTOMER

EXAMPLES = int(os.environ.get("SCHEMA_EXAMPLES", 5))
CHECKS = [
    not_a_server_error,
    status_code_conformance,
    content_type_conformance,
    response_schema_conformance,
]


@pytest.mark.parametrize("store_url", ["postgres"], indirect=True)  # it refuses more than SQLite
def test_no_request_gives_a_server_error_or_an_undocumented_reply(serve, any_store):
    agent = Desk(any_store, audit=1).agent
    url = serve(create_app(agent))
    headers = {"Authorization": f"Bearer {Keys(any_store).create(ADMIN)}"}
    results = [agent.run(q, principal=CUSTOMER) for q in (ANSWERED, REFUND, UNCERTAIN)]
    statuses = []

    def real(name, choice):
        if name != "escalation_id":
            return results[choice].episode_id
        if not any_store.escalations(limit=1):
            agent.run((UNCERTAIN, REFUND)[choice % 2], principal=CUSTOMER)
        return any_store.escalations(limit=1)[0].id

    @settings(max_examples=EXAMPLES, phases=[Phase.generate])
    @given(data=strategies.data())
    def search(cases, data):
        case = data.draw(cases)
        statuses.append(case.call_and_validate(headers=headers, checks=CHECKS).status_code)
        if case.path_parameters:  # a generated id finds nothing, so the same again with real ones
            choice = data.draw(strategies.integers(0, 2))
            case.path_parameters = {name: real(name, choice) for name in case.path_parameters}
            statuses.append(case.call_and_validate(headers=headers, checks=CHECKS).status_code)

    for found in schemathesis.openapi.from_url(f"{url}/openapi.json").get_all_operations():
        operation = found.ok()
        takes_input = operation.body or operation.query
        modes = (
            schemathesis.GenerationMode if takes_input else [schemathesis.GenerationMode.POSITIVE]
        )
        search(strategies.one_of(operation.as_strategy(generation_mode=mode) for mode in modes))
    assert {200, 404, 422} <= set(statuses)
