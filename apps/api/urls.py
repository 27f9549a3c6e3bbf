from typing import Any

from django.urls import path
from drf_spectacular.views import SpectacularAPIView

from apps.api.views import alarms, automations, commands, devices, inbox, login, rule_tools, rules, status, values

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
    path("devices/<str:device_id>/commands", commands.Commands.as_view(COLLECTION)),
    path("devices/<str:device_id>/commands/<int:id>", commands.Commands.as_view({"get": "retrieve"})),
    path("devices/<str:device_id>/lockouts", commands.Lockouts.as_view(COLLECTION)),
    path("devices/<str:device_id>/lockouts/<int:id>/clear", commands.Lockouts.as_view({"post": "clear"})),
    path("command-types", commands.CommandTypes.as_view()),
    path("automations", automations.Automations.as_view(COLLECTION)),
    path("automations/preview", automations.Automations.as_view({"post": "preview"})),
    path("automations/<int:id>", automations.Automations.as_view(ITEM | {"delete": "destroy"})),
    path("automations/<int:id>/runs", automations.Runs.as_view(COLLECTION)),
    path("alarms", alarms.Alarms.as_view({"get": "list"})),
    path("alarms/<int:id>", alarms.Alarms.as_view({"get": "retrieve"})),
    path("alarms/<int:id>/acknowledge", alarms.Alarms.as_view({"post": "acknowledge"})),
    path("inbox", inbox.Inbox.as_view({"get": "list"})),
    path("inbox/<int:id>/read", inbox.Inbox.as_view({"post": "read"})),
    path("channels", inbox.Channels.as_view()),
    path("push-tokens", inbox.PushTokens.as_view({"post": "create"})),
    path("push-tokens/<int:id>", inbox.PushTokens.as_view({"delete": "destroy"})),
    path("rule-templates", rule_tools.Templates.as_view()),
    path("rule-templates/<str:name>", rule_tools.FromTemplate.as_view()),
    path("rule-groups/<int:id>/backtest", rule_tools.Backtest.as_view()),
    path("rule-groups", rules.RuleGroups.as_view(COLLECTION)),
    path("rule-groups/<int:id>", rules.RuleGroups.as_view(ITEM | {"delete": "destroy"})),
]
