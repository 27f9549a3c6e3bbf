from collections.abc import Iterable
from typing import Any

import msgspec
from django import forms
from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _
from unfold.decorators import action
from unfold.widgets import UnfoldAdminTextareaWidget

from apps.accounts.admin import AdminRequest
from apps.core.admin_base import BaseAdmin, DeletedObjects, RecordAdmin, ask_to_confirm, link, preformatted, render_page
from apps.core.admin_forms import errors_on_form
from apps.egress import feeding, policies, samples, sending
from apps.egress.models import Delivery, Policy


class SecretWidget(UnfoldAdminTextareaWidget):
    def format_value(self, value: object) -> None:
        return None


class PolicyForm(forms.ModelForm):
    secret = forms.CharField(
        label=_("Secret"),
        required=False,
        max_length=policies.MAX_SECRET,
        widget=SecretWidget({"rows": 2}),
        help_text=_(
            "A token, user:password, or a PEM certificate and key."
            " Leave it empty to keep the stored secret, or to have one generated for a new webhook."
        ),
    )

    def _post_clean(self) -> None:
        super()._post_clean()  # type: ignore[misc]
        if not self.errors:
            with errors_on_form(self):
                self.instance.generated_secret = policies.prepare(self.instance, self.cleaned_data["secret"])


@admin.register(Policy)
class PolicyAdmin(BaseAdmin):
    form = PolicyForm
    list_display = ["name", "project", "source_event", "target_type", "target_url", "resume_time", "is_active"]
    list_filter = ["is_active", "target_type"]
    search_fields = ["name", "project__name"]
    readonly_fields = ["preview"]
    readonly_once_saved = ["project"]
    actions_detail = ["send_test"]
    fieldsets = [
        (None, {"fields": [("project", "name"), ("source_event", "period"), "is_active"]}),
        (_("Partner"), {"fields": [("target_system", "target_type"), ("target_url", "method"), "destination"]}),
        (_("Shape"), {"fields": ["transform_profile", "headers_template", "preview"]}),
        (_("Security"), {"fields": ["security_profile", "secret", "ca_certificate"]}),
        (_("Failures"), {"fields": [("retry_max", "backoff_profile"), "notify_on_fail"]}),
    ]

    def get_deleted_objects(self, objs: Iterable[Policy], request: HttpRequest) -> DeletedObjects:
        """A policy may have millions of deliveries, so they are deleted without being listed."""
        return [str(policy) for policy in objs], {}, set(), []

    def save_model(self, request: AdminRequest, obj: Policy, form: PolicyForm, change: bool) -> None:
        policies.save(obj, request.user)

    def response_add(self, request: HttpRequest, obj: Policy, *args: str) -> HttpResponse:
        return self._show_secret(request, obj) or super().response_add(request, obj, *args)

    def response_change(self, request: HttpRequest, obj: Policy) -> HttpResponse:
        return self._show_secret(request, obj) or super().response_change(request, obj)

    def _show_secret(self, request: HttpRequest, policy: Any) -> HttpResponse | None:
        if not policy.generated_secret:
            return None
        intro = _("Give this to the partner, who checks each delivery's signature with it. It is not shown again.")
        url = reverse("admin:egress_policy_change", args=[policy.pk])
        next_step = link(url, _("Continue to the preview and the test"))
        result = format_html('{}<p class="mt-4">{}</p>', preformatted(policy.generated_secret), next_step)
        response = render_page(request, _("The webhook's secret"), intro=intro, result=result)
        response.status_code = 201  # The audit trail takes a 200 for a form with errors.
        response["Location"] = url
        return response

    @admin.display(description=_("Preview: a sample event, as it would be sent"))
    def preview(self, policy: Policy) -> str:
        stored = Policy.objects.filter(pk=policy.pk).first() or Policy()
        return preformatted(msgspec.json.format(sending.body_of(stored, samples.sample_event(stored)) or "null"))

    @action(description=_("Send a test delivery"), url_path="test", permissions=["change"])
    def send_test(self, request: HttpRequest, object_id: str) -> HttpResponse:
        policy = self.get_object_or_404(request, object_id)
        if request.method != "POST":
            text = _("%s will get the sample event.") % policy.target_url
            return ask_to_confirm(request, _("Send a test delivery"), text)
        feeding.send_test(policy)
        messages.info(request, _("The result will be under Deliveries in a moment."))
        return redirect("admin:egress_delivery_changelist")


@admin.register(Delivery)
class DeliveryAdmin(RecordAdmin):
    list_display = ["create_time", "policy", "device_link", "status", "last_result"]
    list_filter = ["status", "policy"]
    fields = ["policy", "message_id", "device", "status", "is_test", "content", "attempt_log"]
    actions = ["replay"]

    @admin.display(description=_("Last result"))
    def last_result(self, delivery: Delivery) -> str:
        return delivery.attempts[-1]["result"][:100] if delivery.attempts else ""

    @admin.display(description=_("Body"))
    def content(self, delivery: Delivery) -> str:
        return preformatted(delivery.body)

    @admin.display(description=_("Attempts"))
    def attempt_log(self, delivery: Delivery) -> str:
        return preformatted("\n".join(f"{each['time'][:19]}Z  {each['result']}" for each in delivery.attempts))

    @admin.action(description=_("Replay"), permissions=["operate"])
    def replay(self, request: HttpRequest, queryset: QuerySet[Delivery]) -> None:
        messages.info(request, _("Queued again: %s.") % feeding.replay(queryset))
