"""Walks the whole schema, so that a route is covered from the day that it is added."""

import os
import re

import pytest
import schemathesis
from django.apps import apps
from django.core import signals
from django.core.wsgi import get_wsgi_application
from django.db import close_old_connections, transaction
from drf_spectacular.generators import SchemaGenerator
from hypothesis import Phase, given, settings
from knox.models import AuthToken
from rest_framework.test import APIClient
from schemathesis.specs.openapi import checks

from apps.core import sql
from tests.support.farm import ICCID, ID, MARK, PASSWORD, STATEMENT, TARIFF
from tests.support.packets import new_id

SCHEMA = SchemaGenerator().get_schema(public=True)
OPERATIONS = [(method, path) for path, item in SCHEMA["paths"].items() for method in item if path.startswith("/v1/")]
OPERATIONS = [(method, path) for method, path in OPERATIONS if not path.startswith(("/v1/ingest", "/v1/schema"))]
EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 6))  # for each operation
OPEN = re.compile("/v1/auth/(login|register|reset|code)|/v1/terms|/v1/ledger/keys")
STAFF = re.compile(
    r"\w+ /v1/(pipeline|users|sims|sim-changes|firmware-images|rollouts)"
    r"|post /v1/(devices|projects)$|post .*/(install|transfer|replace|claim-code)$|\w+ .*/(ownerships|placements)"
)

# What else a role may change of the farm. Whatever is not here, it must leave exactly as it was.
OPERATORS_CHANGE = re.compile(
    r"\w+ /v1/(automations|notes$|rule-(groups$|templates)|alarms)|post .*/(commands|lockouts)|delete .*/authorities"
    r"|\w+ .*/run$"
)
# Routes on which anyone changes only their own things
OWN = re.compile(r"\w+ /v1/(me|auth/logout|claims|push-tokens$|sites$|tariffs$)")
NEED_A_CODE = ("/invitations/accept", "/phone/confirm", "/claims")
# What only the owner may read
OWNERS_READ = re.compile(
    r"get .*/(sites/|costs|reactive|shares|(?<!me/)invitations|audit|tariffs/|members|keys|egress|rule-groups/|former)"
)
# What a project's admin must be able to do, and what else they may change, beyond what an operator may
MANAGERS_USE = re.compile(r"(?!delete /v1/sites/{id}$)\w+ /v1/(projects/|sites/|tariffs/)|get .*/(costs|reactive)$")
MANAGERS_CHANGE = re.compile(r"\w+ .*/irrigations")
# The only routes that may show a project's member something of the farm, or let them change it
MEMBERS_READ = re.compile(
    r"get /v1/(projects|devices|devices/{device_id}(/latest|/irrigations|/commands|/subscription)?)$"
    r"|get /v1/(me|projects/{project_id})/(billing|prices|prices/{id}|accounts|charges|payments|statements)$"
)
MEMBERS_CHANGE = re.compile(r"delete .*/run$|patch .*/subscription$")
# A valid value for each required field
SAMPLES = {
    **dict.fromkeys(("name", "text", "category", "username", "token", "code", "sms_code"), "x"),
    **dict.fromkeys(("variable", "variables"), "VRMS_R"),
    **dict.fromkeys(("start", "date", "since"), "2026-07-01"),
    **dict.fromkeys(("amount", "m3", "power_kva", "version", "terms_version"), "1"),
    "end": "2026-08-01",
    "for_user": None,
    "shares": [{"for_user": ID}],
    "command": "ping",
    "role": "viewer",
    "email": "x@example.com",
    "phone": "+905320000001",
    "type": "pump",
    "password": PASSWORD,
    "new_password": PASSWORD * 2,
    "versions": TARIFF["versions"],
    "unit": "hour",
    "valid_from": "2026-07-01",
    "bands": [{"price": "1"}],
    "currency": "TRY",
    "target_url": "https://partner.example",
    "iccid": ICCID,
    "image": ID,
    "id": 1,
    "model": 1,
    "content": ":0100000000FF\n:00000001FF\n",
    "rules": [{"variable": "AT", "operator": "<", "threshold": 0}],
}


def request_for(method, template, farm):
    """Return a path and the data for a request that works. Each field that can name a row names the farm's."""
    device = farm.device.id
    ids = {"device_id": device, "devices": [device], "device": device, "site": ID, "project": ID, "tariff": ID}
    samples = ids | SAMPLES
    people = {"assignments": farm.member, "members": farm.viewer}
    samples["user"] = people.get(template.rpartition("/")[2], farm.outsider).user.pk
    samples["new_device_id"] = new_id()
    samples["kind"] = "income" if "entries" in template else "manual"
    if "notes" in template or template == "/v1/devices/{device_id}":
        ids = {"device_id": device} if "notes" in template else {"site": ID}
    if re.search("/payments|/statements", template):
        ids = {"user": ID}
        samples |= ids | STATEMENT
    if template.endswith("/run"):
        ids = {"duration_sec": 60}
        samples |= ids
    if template.endswith(("/invitations", "/install")):  # each needs one of two optional fields
        ids |= {name: samples[name] for name in ("email", "user")}
    if template.endswith("/register"):
        ids |= {name: samples[name] for name in ("code", "username", "terms_version")}
    if "rule-groups" in template or "rule-templates" in template or template == "/v1/sites":
        ids.pop("project")
    operation = SCHEMA["paths"][template][method]
    wanted = {p["name"]: p.get("required") for p in operation.get("parameters", []) if p["in"] == "query"}
    if "requestBody" in operation:
        shape = SCHEMA["components"]["schemas"][
            operation["requestBody"]["content"]["application/json"]["schema"]["$ref"].split("/")[-1]
        ]
        wanted = {name: name in shape.get("required", []) for name in shape["properties"]}
    data = {name: samples[name] for name, is_required in wanted.items() if is_required or name in ids}
    # A key is the project's second member, and the invitation to the project, for the owner, is the second one.
    row = ID + 1 if re.search("keys|(me|project_id})/invitations", template) else ID
    if "{site_id}/statements" in template:  # the first is the project's
        row = ID + 1
    names = {"device_id": device, "name": "frost", "id": row, "site_id": ID, "project_id": ID, "iccid": ICCID}
    return template.format(**names), data


def caller_for(method, template, qapu, farm):
    return qapu if STAFF.match(f"{method} {template}") else farm.owner


def text_of(response):
    """The stream has no end. tests/stream checks who is sent what on it."""
    return "" if response.get("Content-Type") == "text/event-stream" else response.getvalue().decode(errors="replace")


def attempt(person, method, path, data=None):
    """Send a request, and roll its effects back."""
    with transaction.atomic():
        response = getattr(person.api, method)(path, data)
        response.body = text_of(response)
        transaction.set_rollback(True)
    return response


def snapshot():
    tables = [
        m._meta.db_table
        for m in apps.get_models(include_auto_created=True)
        if m._meta.app_config.name.startswith("apps.")
    ]
    parts = [
        f"SELECT '{table}', md5(string_agg(t::text, '' ORDER BY t::text)) FROM {table} t"
        for table in tables
        if table != "event_log"
    ]
    return set(sql.fetch(" UNION ALL ".join(parts)))


@pytest.mark.slow
def test_every_route_in_every_role(farm):
    untouched, wrong = snapshot(), []
    people = {role: getattr(farm, role) for role in ("owner", "manager", "operator", "viewer", "member", "outsider")}
    for method, template in OPERATIONS:
        route, (path, data) = f"{method} {template}", request_for(method, template, farm)
        assert farm.owner.api.options(path).status_code < 500
        if OPEN.match(template):
            continue
        if getattr(APIClient(), method)(path, data).status_code != 401:
            wrong.append(("anonymous", route))
        for role, person in people.items():
            with transaction.atomic():
                response = getattr(person.api, method)(path, data)
                text = text_of(response)
                # A request that fails is rolled back, and the owner may change anything.
                is_done = method != "get" and response.status_code < 400
                is_changed = is_done and role != "owner" and snapshot() != untouched
                transaction.set_rollback(True)
            person.user.refresh_from_db()
            status = response.status_code
            if STAFF.match(route):
                is_right = status in (403, 404) and not is_changed
            elif role == "owner" or (role == "manager" and MANAGERS_USE.match(route)):
                # This also proves that the request was one that works.
                is_right = status < 300 or status == 409 or template.endswith(NEED_A_CODE)
            elif role == "member" and (MEMBERS_READ.match(route) or MEMBERS_CHANGE.match(route)):
                is_right = status < 300
            else:
                may_change = OWN.match(route) or (role in ("operator", "manager") and OPERATORS_CHANGE.match(route))
                may_change = may_change or (role == "manager" and MANAGERS_CHANGE.match(route))
                is_right = status < 500 and (may_change or not is_changed)
                is_right = is_right and not (OWNERS_READ.match(route) and status < 400)
                is_right = is_right and (role == "manager" or f"{MARK} site" not in text)
                if role == "outsider":
                    is_shown = MARK in text or "260.777" in text or (status < 400 and farm.device.id in text)
                    is_right = is_right and not is_shown and (status == 404 or not re.search("{.*id}", template))
                if role == "member":
                    is_right = is_right and MARK not in text and (status >= 400 or not re.search("{.*id}", template))
            if not is_right:
                wrong.append((role, route, status, text[:150]))
    assert len(OPERATIONS) > 100
    assert wrong == []


@pytest.mark.slow
def test_schemathesis_finds_no_500_and_no_reply_that_departs_from_the_schema(qapu, farm, admin_user, monkeypatch):
    for signal in (signals.request_started, signals.request_finished):  # they would close the test's connection
        monkeypatch.setattr(signal, "receivers", [r for r in signal.receivers if r[1]() is not close_old_connections])
        signal.sender_receivers_cache.clear()
    monkeypatch.setattr("apps.api.throttles.ANONYMOUS", 10**6)
    schema = schemathesis.openapi.from_wsgi("/v1/schema?format=json", get_wsgi_application())
    headers = {"Authorization": f"Bearer {AuthToken.objects.create(admin_user)[1]}"}
    headers["Accept-Encoding"] = "identity"  # In this process, no HTTP client unpacks a compressed reply.
    conformance = [
        schemathesis.checks.not_a_server_error,
        checks.status_code_conformance,
        checks.content_type_conformance,
        checks.response_schema_conformance,
    ]
    real = {"device_id": farm.device.id, "id": ID, "site_id": ID, "project_id": ID, "name": "frost", "iccid": ICCID}
    failures = {}
    for operation in (result.ok() for result in schema.get_all_operations()):
        method, template = operation.method.lower(), operation.path
        if template == "/v1/stream":  # schemathesis would wait for its end
            continue

        def check(case):
            with transaction.atomic():
                try:
                    case.call_and_validate(headers=headers, checks=conformance)
                finally:
                    transaction.set_rollback(True)

        @settings(max_examples=EXAMPLES, phases=[Phase.generate])
        @given(operation.as_strategy() | operation.as_strategy(generation_mode=schemathesis.GenerationMode.NEGATIVE))
        def fuzz(case):
            case.path_parameters = {name: real[name] for name in case.path_parameters or {}}
            check(case)

        try:
            if (method, template) in OPERATIONS:  # one that works, so that the shape of success is checked too
                data = request_for(method, template, farm)[1]
                known = {name: real[name] for name in re.findall("{(.*?)}", template)}
                check(
                    operation.Case(
                        path_parameters=known, **{"query" if method == "get" else "body": data} if data else {}
                    )
                )
            fuzz()
        except (Exception, schemathesis.errors.FailureGroup) as failure:
            failures[operation.label] = repr(getattr(failure, "exceptions", failure))[:500]
    assert not failures, "\n".join(f"{label}: {text}" for label, text in failures.items())
