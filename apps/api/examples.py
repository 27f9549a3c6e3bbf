"""Adds the examples of examples.yaml to the OpenAPI document."""

from pathlib import Path
from typing import Any

import yaml


def load() -> dict[str, dict[str, object]]:
    """Each key is a method and a path. Its value has a `request`, a `reply`, or both."""
    return yaml.safe_load(Path(__file__).with_suffix(".yaml").read_text(encoding="utf-8"))


def add_to(paths: dict[str, Any]) -> None:
    for route, example in load().items():
        method, path = route.split()
        operation = paths[path][method.lower()]
        success = next(reply for status, reply in operation["responses"].items() if status.startswith("2"))
        for part, description in (("request", operation.get("requestBody")), ("reply", success)):
            if part in example:
                first_format = next(iter(description["content"].values()))
                first_format["example"] = example[part]
