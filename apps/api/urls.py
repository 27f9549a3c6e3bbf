from django.urls import path
from drf_spectacular.views import SpectacularAPIView
from rest_framework.routers import SimpleRouter

from apps.api.schema import CachedGenerator
from apps.api.views import (
    account,
    alarms,
    assignments,
    automations,
    claims,
    commands,
    connectivity,
    costs,
    devices,
    dictionaries,
    docs,
    efficiency,
    egress,
    firmware,
    history,
    inbox,
    invitations,
    irrigations,
    ledger,
    login,
    member_accounts,
    notes,
    own_phone,
    permits,
    privacy,
    project_pumps,
    projects,
    registration,
    reports,
    rule_templates,
    rules,
    sharing,
    sites,
    statements,
    status,
    subscriptions,
    tariffs,
    water_prices,
)

DEVICE = "devices/<str:device_id>"
SITE = "sites/<int:site_id>"
PROJECT = "projects/<int:project_id>"

router = SimpleRouter(trailing_slash=False, use_regex_path=False)

# People
router.register("me", account.AccountViewSet, "account")
router.register("me/sessions", account.SessionViewSet, "session")
router.register("me/invitations", invitations.ReceivedInvitationViewSet, "received-invitation")
router.register("me/terms", privacy.AcceptanceViewSet, "acceptance")
router.register("users", account.UserViewSet, "user")
router.register("projects", projects.ProjectViewSet, "project")
router.register(f"{PROJECT}/members", projects.MemberViewSet, "member")
router.register(f"{PROJECT}/invitations", invitations.ProjectInvitationViewSet, "project-invitation")
router.register(f"{PROJECT}/assignments", assignments.AssignmentViewSet, "assignment")
router.register(f"{PROJECT}/keys", projects.KeyViewSet, "api-key")

# Devices, and who may use them
router.register("devices", devices.DeviceViewSet, "device")
router.register(DEVICE, sharing.HandoverViewSet, "handover")
router.register(DEVICE, history.HistoryViewSet, "device-history")
router.register(DEVICE, costs.EnergyViewSet, "device-energy")
router.register(f"{DEVICE}/authorities", sharing.AuthorityViewSet, "authority")
router.register(f"{DEVICE}/invitations", invitations.InvitationViewSet, "invitation")
router.register(f"{DEVICE}/ownerships", sharing.OwnershipViewSet, "ownership")
router.register(f"{DEVICE}/placements", sharing.PlacementViewSet, "placement")
router.register(f"{DEVICE}/audit", sharing.AuditViewSet, "audit")

# Commands and schedules
router.register(f"{DEVICE}/commands", commands.CommandViewSet, "command")
router.register(f"{DEVICE}/lockouts", commands.LockoutViewSet, "lockout")
router.register(PROJECT, project_pumps.ProjectPumpsViewSet, "project-pumps")
router.register("command-types", commands.CommandTypeViewSet, "command-type")
router.register("automations", automations.AutomationViewSet, "automation")
router.register("automations/<int:id>/runs", automations.AutomationRunViewSet, "automation-run")

# Rules, alarms and messages
router.register("rule-groups", rules.RuleGroupViewSet, "rule-group")
router.register("alarms", alarms.AlarmViewSet, "alarm")
router.register("inbox", inbox.InboxViewSet, "inbox")
router.register("push-tokens", inbox.PushTokenViewSet, "push-token")

# Sites and money
router.register("sites", sites.SiteViewSet, "site")
router.register(SITE, history.HistoryViewSet, "site-history")
router.register(SITE, costs.EnergyViewSet, "site-energy")
router.register(f"{SITE}/equipment", sites.EquipmentViewSet, "equipment")
router.register(f"{SITE}/permits", permits.PermitViewSet, "permit")
router.register(DEVICE, efficiency.EfficiencyViewSet, "device-efficiency")
router.register(SITE, efficiency.EfficiencyViewSet, "site-efficiency")
router.register(f"{SITE}/contracts", tariffs.ContractViewSet, "contract")
router.register(f"{SITE}/entries", costs.EntryViewSet, "entry")
router.register(PROJECT, reports.ReportViewSet, "report")
router.register("tariffs", tariffs.TariffViewSet, "tariff")
router.register("notes", notes.NoteViewSet, "note")

# Irrigations
router.register(f"{DEVICE}/irrigations", irrigations.IrrigationViewSet, "device-irrigation")
router.register(f"{SITE}/irrigations", irrigations.IrrigationViewSet, "site-irrigation")

# A cooperative's money
router.register(f"{PROJECT}/prices", water_prices.WaterPriceViewSet, "water-price")
router.register(f"{PROJECT}/former-sites", water_prices.FormerSiteViewSet, "former-site")
router.register(f"{PROJECT}/accounts", member_accounts.MemberAccountViewSet, "member-account")
router.register("me/accounts", member_accounts.OwnAccountViewSet, "own-account")
router.register(f"{PROJECT}/charges", member_accounts.ChargeViewSet, "charge")
router.register(f"{PROJECT}/payments", member_accounts.PaymentViewSet, "payment")
router.register(f"{PROJECT}/statements", statements.ProjectStatementViewSet, "project-statement")
router.register(f"{SITE}/statements", statements.SiteStatementViewSet, "site-statement")

# The ledger, partners, connections and firmware
router.register(DEVICE, ledger.LedgerViewSet, "ledger")
router.register(f"{PROJECT}/egress-policies", egress.PolicyViewSet, "egress-policy")
router.register(f"{PROJECT}/egress-policies/<int:id>/deliveries", egress.DeliveryViewSet, "delivery")
router.register("sims", connectivity.SimViewSet, "sim")
router.register("sim-changes", connectivity.SimChangeViewSet, "sim-change")
router.register("firmware-images", firmware.ImageViewSet, "firmware-image")
router.register("rollouts", firmware.RolloutViewSet, "rollout")
router.register("rollouts/<int:id>/devices", firmware.TargetViewSet, "rollout-device")

for name, viewset in dictionaries.VIEWSETS.items():
    router.register(name, viewset, name)

app_name = "api"
urlpatterns = [
    *router.urls,
    path("schema", SpectacularAPIView.as_view(generator_class=CachedGenerator), name="schema"),
    path("docs", docs.DocsView.as_view(), name="docs"),
    path("pipeline/status", status.PipelineStatusView.as_view(), name="pipeline-status"),
    path("auth/login", login.LoginView.as_view(), name="login"),
    path("auth/login/code", login.CodeLoginView.as_view(), name="code-login"),
    path("auth/code", registration.SendCodeView.as_view(), name="send-code"),
    path("auth/logout", account.LogoutView.as_view(), name="logout"),
    path("auth/register", registration.RegisterView.as_view(), name="register"),
    path("auth/reset", login.ResetView.as_view(), name="reset"),
    path("auth/reset/confirm", login.ConfirmResetView.as_view(), name="reset-confirm"),
    path("me", account.ProfileView.as_view(), name="profile"),
    path("me/phone", own_phone.OwnPhoneView.as_view(), name="own-phone"),
    path("me/phone/confirm", own_phone.ConfirmPhoneView.as_view(), name="own-phone-confirm"),
    path("me/export", privacy.ExportView.as_view(), name="export"),
    path("terms", privacy.TermsView.as_view(), name="terms"),
    path("claims", claims.ClaimView.as_view(), name="claims"),
    path(f"{DEVICE}/claim-code", claims.ClaimCodeView.as_view(), name="device-claim-code"),
    path("channels", inbox.ChannelsView.as_view(), name="channels"),
    path("invitations/accept", invitations.AcceptInvitationView.as_view(), name="invitation-accept"),
    path(f"{DEVICE}/latest", history.LatestView.as_view(), name="device-latest"),
    path(f"{DEVICE}/run", commands.RunView.as_view(), name="device-run"),
    path(f"{DEVICE}/subscription", subscriptions.SubscriptionView.as_view(), name="device-subscription"),
    path(f"{DEVICE}/rule-events", alarms.RuleEventsView.as_view(), name="device-rule-events"),
    path(f"{DEVICE}/connectivity", connectivity.ConnectivityView.as_view(), name="device-connectivity"),
    path(f"{DEVICE}/outages", irrigations.OutagesView.as_view(), name="device-outages"),
    path(f"{SITE}/outages", irrigations.OutagesView.as_view(), name="site-outages"),
    path(f"{SITE}/season", costs.SeasonView.as_view(), name="site-season"),
    path(f"{PROJECT}/billing", water_prices.BillingSettingsView.as_view(), name="billing-settings"),
    path("rule-templates", rule_templates.TemplatesView.as_view(), name="rule-templates"),
    path("rule-templates/<str:name>", rule_templates.UseTemplateView.as_view(), name="rule-template-use"),
    path("ledger/keys", ledger.PublicKeysView.as_view(), name="ledger-keys"),
    path("ledger/keys/<str:name>", ledger.PublicKeyView.as_view(), name="ledger-key"),
]
