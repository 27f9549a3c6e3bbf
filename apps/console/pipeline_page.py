"""How the processing of packets is doing: its backlog, its failures and each stage's time."""

from urllib.parse import urlsplit

from django.conf import settings
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.translation import gettext as _

from apps.accounts import staff
from apps.accounts.admin import AdminRequest
from apps.console import tiles
from apps.console.trace import STAGE_LABELS
from apps.core.admin_base import render_page
from apps.observer import health
from apps.observer.models import PipelineRun

LOOPBACK = ("127.0.0.1", "localhost", "::1")


def _flower_address(request: HttpRequest) -> tuple[str, int | None]:
    """If Flower listens on every address, the browser reaches it by the name that it uses for the admin."""
    bind = urlsplit(f"//{settings.QAPU_FLOWER_BIND}")
    host = bind.hostname
    if host in ("0.0.0.0", "::"):
        host = urlsplit(f"//{request.get_host()}").hostname
    return host or "localhost", bind.port


def show(request: AdminRequest) -> HttpResponse:
    if not staff.has_view_permission(request.user, PipelineRun):
        raise PermissionDenied
    now = timezone.now()
    labels = STAGE_LABELS | {"end_to_end": _("End to end")}
    host, port = _flower_address(request)
    return render_page(
        request,
        _("Pipeline"),
        "console/pipeline.html",
        tiles=tiles.visible([*tiles.of_progress(now), *tiles.of_health(now)], request.user),
        stage_times={labels[name]: timing for name, timing in health.stage_times(now).items()},
        flower_url=f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/",
        flower_is_local=host in LOOPBACK,
    )
