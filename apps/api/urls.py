from typing import Any

from django.urls import path
from drf_spectacular.views import SpectacularAPIView

from apps.api.views import devices, login, rules, status, values

COLLECTION: dict[str, Any] = {"get": "list", "post": "create"}
ITEM: dict[str, Any] = {"get": "retrieve", "patch": "partial_update"}

urlpatterns = [
    path("schema", SpectacularAPIView.as_view()),
    path("auth/login", login.Login.as_view()),
    path("pipeline/status", status.PipelineStatus.as_view()),
    path("devices", devices.Devices.as_view(COLLECTION)),
    path("devices/<str:device_id>", devices.Devices.as_view(ITEM)),
    path("devices/<str:device_id>/latest", values.Latest.as_view()),
    path("devices/<str:device_id>/series", values.Series.as_view()),
    path("devices/<str:device_id>/windows", values.Windows.as_view()),
    path("devices/<str:device_id>/rule-events", rules.RuleEvents.as_view()),
    path("rule-groups", rules.RuleGroups.as_view(COLLECTION)),
    path("rule-groups/<int:id>", rules.RuleGroups.as_view(ITEM | {"delete": "destroy"})),
]
