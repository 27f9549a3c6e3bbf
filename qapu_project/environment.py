"""Reads the environment variables that settings.py asks for. A bad value stops Qapu, with an error that names it."""

import os
from collections.abc import Callable
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network
from typing import TypeVar
from urllib.parse import quote, urlsplit
from zoneinfo import ZoneInfo

from django.core.exceptions import ImproperlyConfigured
from phonenumbers import SUPPORTED_REGIONS
from redis.connection import parse_url

T = TypeVar("T")


def read(name: str, default: str, parse: Callable[[str], T]) -> T:
    text = os.environ.get(name, "").strip() or default
    try:
        return parse(text)
    except (ValueError, KeyError) as error:
        raise ImproperlyConfigured(f"{name}={text} cannot be used: {error.args[0]}") from None


def items(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


def networks(text: str) -> list[IPv4Network | IPv6Network]:
    return [ip_network(item) for item in items(text)]


def origins(text: str) -> list[str]:
    return [_origin(item) for item in items(text)]


def _origin(text: str) -> str:
    """Spell an origin as browsers do, since no other spelling would ever match."""
    url = urlsplit(text.lower().removesuffix("/"))
    if not (url.scheme and url.hostname) or url.path or url.query or url.fragment or set(url.netloc) & set("*@"):
        raise ValueError("give each origin as a scheme and a host, such as https://app.example.com")
    has_usual_port = (url.scheme, url.port) in (("http", 80), ("https", 443))
    host = url.netloc.rpartition(":")[0] if has_usual_port else url.netloc
    return f"{url.scheme}://{host.encode('idna').decode()}"


def own_address(text: str) -> str:
    if not text:
        return ""
    address = ip_address(text)
    if address.is_unspecified or address.is_multicast:
        raise ValueError("it must be one address of this machine")
    return str(address)


def time_zone(name: str) -> str:
    if "/" not in name and name != "UTC":  # Devices that enrol themselves get this zone without a further check.
        raise ValueError("name a place, such as Europe/Istanbul, or UTC")
    return ZoneInfo(name).key


def language(text: str) -> str:
    if text not in ("tr", "en"):
        raise ValueError("it must be tr or en")
    return text


def countries(text: str) -> list[str]:
    codes = items(text.upper())
    if not codes or not SUPPORTED_REGIONS.issuperset(codes):
        raise ValueError("give two-letter country codes, such as TR,DE")
    return codes


def app_url(text: str) -> str:
    parts = urlsplit(text)
    if text and not (parts.scheme and parts.netloc and set(text).isdisjoint("?# ")):
        raise ValueError("give an address without ? or #, such as https://app.example.com")
    return text.rstrip("/")


def between(low: int, high: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not text.isdigit() or not low <= int(text) <= high:
            raise ValueError(f"it must be a whole number from {low} to {high}")
        return int(text)

    return parse


def port_range(text: str) -> list[int]:
    if not text:
        return []
    first, _, last = text.partition("-")
    lowest = between(1024, 65535)(first)
    highest = between(lowest, 65535)(last)
    return list(range(lowest, highest + 1))


def days(text: str) -> int:
    return between(90, 36500)(text) if text else 0


def switch(text: str) -> bool:
    if text.lower() not in ("true", "false", "1", "0"):
        raise ValueError("it must be true or false")
    return text.lower() in ("true", "1")


def storage(text: str) -> dict[str, object]:
    if text.startswith("/"):
        private = {"location": text, "file_permissions_mode": 0o600, "directory_permissions_mode": 0o700}
        return {"BACKEND": "apps.ops.retention.folder.DurableFolder", "OPTIONS": private}
    if (url := urlsplit(text)).scheme != "s3" or not url.netloc:
        raise ValueError("give a folder's whole path, or s3://bucket/prefix")
    # Some servers refuse boto's own checksums, and an archive is read back and checked anyway.
    os.environ.setdefault("AWS_REQUEST_CHECKSUM_CALCULATION", "when_required")
    bucket = {"bucket_name": url.netloc, "location": url.path.strip("/"), "max_memory_size": 50_000_000}
    return {"BACKEND": "storages.backends.s3.S3Storage", "OPTIONS": bucket}


def broker(redis_url: str) -> tuple[str, dict[str, object] | None]:
    """Return kombu's URL for the same Redis, and its TLS options. By default kombu checks no certificate."""
    try:
        parts = parse_url(redis_url)
    except ValueError as error:  # The message leaves the URL out, as it may hold a password.
        raise ImproperlyConfigured(f"REDIS_URL cannot be used: {error}") from None
    login = ""
    if parts.get("username") or parts.get("password"):
        login = ":".join(quote(parts.get(name, ""), safe="") for name in ("username", "password")) + "@"
    database = parts.get("db", 0)
    if "path" in parts:
        return f"redis+socket://{login}{parts['path']}?virtual_host={database}", None
    host = parts.get("host", "localhost")
    if ":" in host:
        host = f"[{host}]"
    tls = {"ssl_cert_reqs": "required"} | {name: value for name, value in parts.items() if name.startswith("ssl_")}
    url = f"redis://{login}{host}:{parts.get('port', 6379)}/{database}"
    return url, tls if redis_url.startswith("rediss") else None
