"""Every route. Those of `apps.ingest` are served without middleware; see asgi.py."""

from django.contrib import admin
from django.urls import include, path
from django.views.generic import RedirectView

from apps.ops import metrics

admin.autodiscover()

urlpatterns = [
    path("", include("apps.ingest.urls")),
    path("v1/", include("apps.api.urls")),
    path("v1/", include("apps.live.urls")),
    path("metrics", metrics.scrape),
    path("admin/i18n/", include("django.conf.urls.i18n")),
    path("admin", RedirectView.as_view(pattern_name="admin:index")),
    path("admin/", include("apps.console.urls")),
    path("admin/", admin.site.urls),
]
handler400 = "apps.api.errors.bad_request"
handler404 = "apps.api.errors.not_found"
