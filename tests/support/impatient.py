"""Qapu's ASGI application with short time-outs on its streams, for granian to serve."""

from qapu_project.asgi import application

# isort: split
from apps.live import listeners
from apps.web import stalls

__all__ = ["application"]

listeners.KEEP_ALIVE_SECONDS = 1
stalls.TIMEOUT_SECONDS = 3
