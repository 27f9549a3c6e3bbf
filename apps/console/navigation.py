"""The admin's menu, grouped by what an operator comes to do."""

from django.apps import apps
from django.contrib import admin
from django.http import HttpRequest
from django.urls import reverse
from django.utils.text import capfirst
from django.utils.translation import gettext_lazy as _

from apps.core.admin_base import changelist_url

# Each section lists its models, each with the name of its Material Symbols icon.
SECTIONS = {
    _("Fleet"): {
        "devices.device": "water_pump",
        "devices.site": "location_on",
        "reports.projectreport": "summarize",
        "actions.alarm": "notifications_active",
        "heartbeat.connectivity": "sensors",
        "wells.trend": "trending_down",
        "notifications.message": "mail",
        "notes.note": "sticky_note_2",
    },
    _("Pump control"): {
        "commands.command": "bolt",
        "automation.automation": "schedule",
        "automation.automationrun": "history",
        "commands.lockout": "lock",
        "commands.pump": "mode_fan",
    },
    _("Water"): {
        "irrigation.irrigation": "water_drop",
        "irrigation.outage": "power_off",
        "irrigation.runinputfailure": "sensors_off",
    },
    _("Rules and calibration"): {
        "rules.rulegroup": "rule",
        "rules.ruleevent": "timeline",
        "pipeline.calibrationprofile": "tune",
        "pipeline.synthesisrule": "function",
    },
    _("Troubleshooting"): {
        "telemetry.rawpacket": "package_2",
        "ingest.refusedpacket": "block",
        "observer.pipelinerun": "conveyor_belt",
        "core.deadletter": "report",
        "core.loggedevent": "list",
        "observer.dailysummary": "calendar_month",
        "pipeline.storedrecipe": "receipt_long",
    },
    _("Installation and firmware"): {
        "claims.label": "qr_code",
        "devices.sim": "sim_card",
        "devices.modem": "router",
        "devices.placement": "move_location",
        "devices.ownership": "history_edu",
        "devices.equipment": "manufacturing",
        "wells.permit": "water_drop",
        "fota.image": "memory",
        "fota.rollout": "rocket_launch",
        "fota.target": "system_update",
    },
    _("Users and access"): {
        "accounts.user": "person",
        "devices.authority": "key",
        "devices.invitation": "forward_to_inbox",
        "accounts.project": "domain",
        "accounts.membership": "group",
        "devices.pumpassignment": "assignment_ind",
        "auth.group": "shield_person",
        "privacy.terms": "gavel",
        "privacy.acceptance": "fact_check",
        "notifications.mute": "notifications_off",
        "notifications.pushtoken": "smartphone",
        "notifications.pumpsubscription": "notification_add",
    },
    _("Partners and records"): {
        "egress.policy": "share",
        "egress.delivery": "send",
        "ledger.head": "verified",
        "ops.archive": "inventory_2",
    },
    _("Energy prices"): {
        "finance.tariff": "payments",
        "finance.tariffversion": "price_change",
        "finance.contract": "contract",
        "finance.entry": "account_balance_wallet",
    },
    _("Water billing"): {
        "billing.account": "account_balance",
        "billing.payment": "paid",
        "billing.statement": "request_quote",
        "billing.price": "sell",
        "billing.sitemove": "move_item",
        "billing.billingsettings": "settings",
    },
    _("Dictionaries"): {
        "telemetry.variable": "abc",
        "telemetry.registerbit": "toggle_on",
        "telemetry.messagetype": "label",
        "commands.commandtype": "terminal",
        "notifications.messagetemplate": "article",
        "devices.manufacturer": "factory",
        "devices.manufacturermodel": "category",
        "devices.equipmenttype": "build",
        "devices.mobileoperator": "cell_tower",
        "devices.country": "public",
        "devices.province": "map",
        "devices.district": "pin_drop",
    },
}
# These pages belong to no model. Each has its title, icon, URL name, and the model whose viewers may open it.
PAGES = [
    (_("Visits that are due"), "engineering", "visits", "devices.device"),
    (_("Pipeline"), "speed", "pipeline", "observer.pipelinerun"),
]


def by_task(request: HttpRequest) -> list[dict[str, object]]:
    overview = {"title": _("Overview"), "icon": "dashboard", "link": reverse("admin:index")}
    menu: list[dict[str, object]] = [{"items": [overview, *(_page_item(*page) for page in PAGES)]}]
    for position, (title, icons) in enumerate(SECTIONS.items()):
        items = [_menu_item(label, icon) for label, icon in icons.items()]
        menu.append({"title": title, "collapsible": position > 0, "items": items})
    return menu


def _page_item(title: object, icon: str, url_name: str, label: str) -> dict[str, object]:
    return _menu_item(label, icon) | {"title": title, "link": reverse(url_name)}


def _menu_item(label: str, icon: str) -> dict[str, object]:
    model = apps.get_model(label)
    return {
        "title": capfirst(str(model._meta.verbose_name_plural)),
        "icon": icon,
        "link": changelist_url(model),
        "permission": lambda request: admin.site.get_model_admin(model).has_view_permission(request),
    }
