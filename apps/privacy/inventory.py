"""Which rows are a person's own data. A test fails for a foreign key to the user that this file does not name."""

from axes.models import AccessAttempt
from django.apps import apps
from django.db.models import Exists, F, OuterRef, Q, QuerySet

from apps.accounts.models import User
from apps.billing.models import Statement
from apps.core.models import LoggedEvent, Topic
from apps.devices import invitations
from apps.devices.models import Device
from apps.irrigation.models import Spell

# Each file's model, and the ways that lead from its rows to the person. The file has all columns but the secret ones.
WHOLE_ROWS = {
    "profile": ("accounts.User", ["pk"]),
    "logins": ("accounts.Session", ["user"]),
    "project_roles": ("accounts.Membership", ["user"]),
    "assigned_pumps": ("devices.PumpAssignment", ["membership__user"]),
    "device_roles": ("devices.Authority", ["user"]),
    "ownerships": ("devices.Ownership", ["owner"]),
    "invitations_sent": ("devices.Invitation", ["invited_by"]),
    "sites": ("devices.Site", ["owner"]),
    "placements": ("devices.Placement", ["site__owner"]),
    "equipment": ("devices.Equipment", ["site__owner"]),
    "permits": ("wells.Permit", ["site__owner"]),
    "contracts": ("finance.Contract", ["site__owner"]),
    "income_and_expenses": ("finance.Entry", ["site__owner"]),
    "tariffs": ("finance.Tariff", ["owner"]),
    "tariff_versions": ("finance.TariffVersion", ["tariff__owner"]),
    "tariff_bands": ("finance.TariffBand", ["version__tariff__owner"]),
    "tariff_taxes": ("finance.TariffTax", ["version__tariff__owner"]),
    "tariff_reactive_limits": ("finance.ReactiveLimit", ["version__tariff__owner"]),
    "water_accounts": ("billing.Account", ["user"]),
    "water_charges": ("billing.Charge", ["account__user"]),
    "payments": ("billing.Payment", ["account__user"]),
    "statements": ("billing.Statement", ["account__user"]),
    "notes": ("notes.Note", ["author"]),
    "commands": ("commands.Command", ["requested_by", "author", "for_user"]),
    "irrigation_parts_for_me": ("irrigation.Spell", ["user"]),
    "irrigations_assigned_to_me": ("irrigation.Assignment", ["user"]),
    "lockouts_set": ("commands.Lockout", ["created_by"]),
    "schedules": ("automation.Automation", ["author", "for_user"]),
    "schedule_skip_conditions": ("automation.SkipCondition", ["author"]),
    "rule_groups": ("rules.RuleGroup", ["owner"]),
    "rules": ("rules.Rule", ["group__owner"]),
    "alarm_steps": ("actions.Step", ["author"]),
    "messages": ("notifications.Message", ["user"]),
    "mutes": ("notifications.Mute", ["user"]),
    "pump_subscriptions": ("notifications.PumpSubscription", ["user"]),
    "push_phones": ("notifications.PushToken", ["user"]),
}
SECRET_COLUMNS = {"password", "token", "token_id", "idempotency_key"}

# These rows are someone else's, and the person may have lost the right to see them. The file has only their own part.
PARTS_OF_ROWS = {
    "lockouts_cleared": ("commands.Lockout", "cleared_by", ["id", "clear_time"]),
    "irrigations_started": ("irrigation.Irrigation", "started_by", ["id", "device_id", "start_time", "end_time"]),
    "payments_entered": ("billing.Payment", "entered_by", ["id", "create_time"]),
    "statements_issued": ("billing.Statement", "issued_by", ["id", "number", "create_time"]),
    "alarms_acknowledged": ("actions.Alarm", "acknowledged_by", ["id", "device_id", "acknowledge_time"]),
    "alarm_steps_naming_me": ("actions.Step", "user", ["id", "channel", "create_time"]),
    "partner_feeds_made": ("egress.Policy", "created_by", ["id", "project_id", "create_time"]),
    "partner_feeds_changed": ("egress.Policy", "updated_by", ["id", "project_id", "update_time"]),
    "evidence_requests": ("ledger.Pair", "user", ["device_id", "issued"]),
    "terms_accepted": ("privacy.Acceptance", "user", ["terms__version", "terms__text", "create_time"]),
    "staff_groups": ("accounts.User_groups", "user", ["group__name"]),
    "staff_permissions": ("accounts.User_user_permissions", "user", ["permission__codename"]),
}

NOT_EXPORTED = {
    "knox.AuthToken.user": "It is the hash of a secret, and its login is exported.",
    "api.IdempotencyKey.user": "It is a reply that Qapu cannot decrypt without the client's key.",
    "admin.LogEntry.user": "It is staff's work on other people's rows, which the audit trail has too.",
    "fota.Rollout.created_by": "It is staff's work on the fleet, which the audit trail has too.",
    "claims.Label.issued_by": "It is staff's work on the fleet, which the audit trail has too.",
}


def rows_of(user: User) -> dict[str, QuerySet]:
    """Return the rows of each file, as dicts."""
    files = {}
    for name, (label, ways) in WHOLE_ROWS.items():
        model = apps.get_model(label)
        columns = [field.attname for field in model._meta.concrete_fields if field.attname not in SECRET_COLUMNS]
        is_own = Q(*((way, user.pk) for way in ways), _connector=Q.OR)
        files[name] = model._default_manager.filter(is_own).order_by("pk").values(*columns)
    for name, (label, way, columns) in PARTS_OF_ROWS.items():
        files[name] = apps.get_model(label)._default_manager.filter(**{way: user.pk}).order_by("pk").values(*columns)
    return files | _rows_without_foreign_key(user)


def _rows_without_foreign_key(user: User) -> dict[str, QuerySet]:
    changes = LoggedEvent.objects.filter(topic=Topic.AUDIT, event="audit.change.v1", envelope__data__by=user.pk)
    failed_logins = AccessAttempt.objects.filter(username=user.username)
    owned = Device.objects.filter(authorities__user=user, authorities__role="owner")
    start = OuterRef("start_time")
    owned_then = user.ownerships.filter(device=OuterRef("device"), start_time__lte=start).exclude(end_time__lte=start)
    spells = Spell.objects.filter(Exists(owned_then), device__in=user.ownerships.values("device"))
    return {
        "irrigation_parts_of_my_pumps": spells.order_by("device", "start_time").values(),
        "devices": owned.order_by("pk").values(),
        "energy_statements": Statement.objects.filter(site__owner=user, project=None).order_by("pk").values(),
        "changes": changes.order_by("id").values("create_time", "device_id", change=F("envelope__data")),
        "failed_logins": failed_logins.values("attempt_time", "ip_address", "user_agent", "failures_since_start"),
        "invitations_received": invitations.received_by(user).values("device_id", "project_id", "role", "create_time"),
    }
