"""Adds to the OpenAPI document what DRF cannot know: the shared headers, the errors and the devices' endpoint."""

from functools import cache
from typing import Any

from django.utils import translation
from drf_spectacular.generators import SchemaGenerator

from apps.api import examples, idempotency

Node = dict[str, object]


def _object(required: list[str], **properties: object) -> Node:
    return {"type": "object", "required": required, "properties": properties}


def _json(description: str, schema: Node) -> Node:
    return {"description": description, "content": {"application/json": {"schema": schema}}}


def _ref(name: str) -> Node:
    return {"$ref": f"#/components/schemas/{name}"}


TEXT: Node = {"type": "string"}
INTEGER: Node = {"type": "integer"}
IDEMPOTENCY_KEY = {
    "name": idempotency.HEADER,
    "in": "header",
    "schema": TEXT | {"maxLength": idempotency.MAX_KEY_LENGTH},
    "description": "A random text. The same request with the same key gets the first reply, and has no second effect.",
}
IF_NONE_MATCH = {
    "name": "If-None-Match",
    "in": "header",
    "schema": TEXT,
    "description": "The `ETag` of the reply that I have. If the reply would be the same, I get a 304 without a body.",
}
SCHEMAS = {
    "Error": _object(
        ["code", "message", "details"],
        code=TEXT,
        message=TEXT,
        details={"type": "object", "description": "Each invalid field's message, or facts such as a time."},
        field_codes={"type": "object", "additionalProperties": TEXT, "description": "Each invalid field's code."},
    )
    | {"example": {"code": "NOT_FOUND", "message": "There is no such device.", "details": {}}},
    "Packet": _object(
        ["Info"],
        Info=_object(["ID"], ID=TEXT | {"example": "400000011D081B70"}, TimeStamp=TEXT, Command=TEXT, Firmware=TEXT),
        Device={"type": "object"},
        Payload={"type": "object", "example": {"VRMS": [231.2, 229.4, 233.0], "FQ": 49.98}},
    ),
    "DeviceReply": _object(["Event"], Event=INTEGER, Error=TEXT, Message=TEXT),
    "BatchReply": _object(
        ["received", "inserted", "duplicates", "rejected", "results"],
        **dict.fromkeys(("received", "inserted", "duplicates", "rejected"), INTEGER),
        results={
            "type": "array",
            "items": {
                "allOf": [
                    _ref("DeviceReply"),
                    _object(["status"], status=TEXT | {"enum": ["inserted", "duplicate", "rejected"]}),
                ]
            },
        },
    ),
}
REFUSED = _json("Refused; `Error` and `Message` give the cause.", _ref("DeviceReply"))


def _ingest(operation: str, summary: str, content: dict[str, Node], accepted: Node) -> Node:
    return {
        "post": {
            "operationId": operation,
            "summary": summary,
            "tags": ["ingest"],
            "security": [{"deviceToken": []}, {}],
            "requestBody": {"required": True, "content": {kind: {"schema": body} for kind, body in content.items()}},
            "responses": {"200": accepted, "default": REFUSED},
        }
    }


def _loosen(field: str, description: dict[str, Any], *, is_reply: bool) -> None:
    """In a few places the generated description is stricter than what Qapu sends."""
    if description.get("format") == "time":  # that format needs an offset, and ours are local times
        del description["format"]
        description |= {"pattern": r"^\d\d:\d\d(:\d\d)?$", "example": "06:00"}
    if is_reply and field == "email":  # these two may be empty
        description.pop("format", None)
    if is_reply and field == "reason":
        description["enum"] = [*description["enum"], ""]


def complete(result: dict[str, Any], **kwargs: object) -> Node:
    for path in result["paths"].values():
        for method, operation in path.items():
            operation["responses"]["default"] = _json("An error.", _ref("Error"))
            if method == "post":
                operation.setdefault("parameters", []).append(IDEMPOTENCY_KEY)

    home_screen = result["paths"]["/v1/devices"]["get"]
    home_screen["parameters"].append(IF_NONE_MATCH)
    home_screen["responses"]["200"]["headers"] = {"ETag": {"schema": TEXT}}
    home_screen["responses"]["304"] = {"description": "Nothing has changed."}

    one = {"application/json": _ref("Packet")}
    committed = _json("Committed, now or before.", _ref("DeviceReply"))
    many: dict[str, Node] = {
        "application/json": {"type": "array", "items": _ref("Packet")},
        "application/x-ndjson": TEXT,
    }
    healthy = {"200": _json("Packets can be accepted.", _object(["status"], status=TEXT)), "default": REFUSED}
    result["paths"] |= {
        "/": _ingest("ingest_at_root", "Send a packet, as the installed devices do", one, committed),
        "/v1/ingest": _ingest("ingest", "Send a packet", one, committed),
        "/v1/ingest/batch": _ingest("ingest_batch", "Send up to 1,000 packets", many, _json("", _ref("BatchReply"))),
        "/healthz": {"get": {"operationId": "health", "summary": "Health", "tags": ["ingest"], "responses": healthy}},
    }
    examples.add_to(result["paths"])
    for name, shape in result["components"]["schemas"].items():
        for field, description in shape.get("properties", {}).items():
            _loosen(field, description, is_reply=not name.endswith("Request"))
    result["components"]["schemas"] |= SCHEMAS
    result["components"]["securitySchemes"]["deviceToken"] = {"type": "http", "scheme": "bearer"}
    return result


class CachedGenerator(SchemaGenerator):
    """Anyone may ask for the document, so a process builds it only once in each language."""

    def get_schema(self, request: object = None, public: bool = False) -> Node:
        return _build_document("tr" if translation.get_language() == "tr" else "en")


@cache
def _build_document(language: str) -> Node:
    with translation.override(language):
        return SchemaGenerator().get_schema(public=True)
