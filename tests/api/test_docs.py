import re

import jsonschema
import pytest

from apps.api import examples
from tests.api.test_every_route import SCHEMA


def strict(node):
    """Turn OpenAPI 3.0 into JSON Schema, in which a field that is not declared is an error."""
    if isinstance(node, list):
        return [strict(item) for item in node]
    if not isinstance(node, dict):
        return node
    result = {name: strict(value) for name, value in node.items()}
    if result.get("type") == "object" and "properties" in result and "allOf" not in result:
        result.setdefault("additionalProperties", False)
    return {"anyOf": [result, {"type": "null"}]} if result.get("nullable") is True else result


def examples_in(operation):
    for body in (operation.get("requestBody", {}), *operation["responses"].values()):
        yield from (each for each in body.get("content", {}).values() if "example" in each)


COMPONENTS = strict(SCHEMA["components"])


@pytest.mark.parametrize(("route", "written"), examples.load().items(), ids=examples.load())
def test_an_example_is_in_the_schema_and_fits_it(route, written):
    method, path = route.split()
    found = list(examples_in(SCHEMA["paths"][path][method.lower()]))
    assert [each["example"] for each in found] == list(written.values())
    for each in found:
        schema = strict(each["schema"]) | {"components": COMPONENTS}
        validator = jsonschema.Draft202012Validator(schema, format_checker=jsonschema.FormatChecker())
        assert [f"{error.json_path}: {error.message}" for error in validator.iter_errors(each["example"])] == []


def test_the_docs_need_no_login_and_only_qapus_own_files(qapu, client):
    page = client.get("/v1/docs")
    links = re.findall(r'(?:src|href)="([^"]+)"', page.content.decode())
    assert len(links) == 5
    assert {link[0] for link in links} == {"/"}
    assert {client.get(link).status_code for link in links} == {200}
    assert page["Content-Security-Policy"].startswith("default-src 'self';")
