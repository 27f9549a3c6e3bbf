"""The first request is held just before its commit, until the second waits for it."""

import pytest

from tests.support.races import open_harness

pytestmark = pytest.mark.slow
MONTH = {"start": "2026-06-01", "end": "2026-07-01"}


def test_prices_reversals_and_statements_that_race(live):
    with open_harness(live) as harness:
        staff = harness.staff
        project = f"/v1/projects/{staff.do('POST', '/v1/projects', {'name': 'Racing cooperative'})['id']}"
        users = [harness.add_person().id for _ in range(3)]
        for user in users:
            staff.do("POST", f"{project}/members", {"user": user, "role": "member"})

        def race(route, first, second):
            path = f"{project}/{route}"
            requests = [lambda body=body: staff.ask("POST", path, body) for body in (first, second)]
            return [reply for _status, reply in harness.race(requests[0], {"data": {"path": path}}, requests[1])]

        price = {"unit": "hour", "valid_from": "2026-01-01", "bands": [{"price": "100"}]}
        _, refusal = race("prices", price, price | {"valid_from": "2026-06-01"})
        assert refusal["field_codes"] == {"valid_from": "OVERLAP"}

        payment = staff.do("POST", f"{project}/payments", {"user": users[0], "amount": "5", "currency": "TRY"})
        _, refusal = race(f"payments/{payment['id']}/reverse", {"note": "one"}, {"note": "other"})
        assert refusal["code"] == "ALREADY_REVERSED"

        _, refusal = race("statements", MONTH | {"user": users[0]}, MONTH | {"user": users[0]})
        assert refusal["code"] == "ALREADY_ISSUED"
        issued = race("statements", MONTH | {"user": users[1]}, MONTH | {"user": users[2]})
        assert [statement["number"] for statement in issued] == [2, 3]
