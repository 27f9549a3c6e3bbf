from collections.abc import Iterable
from datetime import datetime
from typing import Any

import msgspec
from django import forms
from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils import timezone
from django.utils.formats import localize
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _
from unfold.dataclasses import UnfoldAction
from unfold.decorators import action
from unfold.widgets import UnfoldAdminTextareaWidget

from apps.accounts.admin import AdminRequest
from apps.core.admin_actions import confirm_action
from apps.core.admin_base import BaseAdmin, DeletedObjects, RecordAdmin, ask_to_confirm, link, preformatted, render_page
from apps.core.admin_forms import errors_on_form
from apps.core.admin_values import in_words
from apps.egress import feeding, policies, samples, sending
from apps.egress.models import Delivery, Policy

DISMISSAL = _("The partner will not get a delivery that is dismissed, and it cannot be replayed.")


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
    fields = ["policy", "message_id", "device", "status", "is_test", "attempt_log", "content"]
    actions = ["replay", "dismiss"]
    actions_detail = ["replay_one", "dismiss_one"]

    def get_actions_detail(self, request: HttpRequest, object_id: int) -> list[UnfoldAction]:
        delivery = self.get_object(request, str(object_id))
        has_failed = delivery and delivery.status == Delivery.Status.FAILED
        return super().get_actions_detail(request, object_id) if has_failed else []

    @admin.display(description=_("Last result"))
    def last_result(self, delivery: Delivery) -> str:
        return in_words(delivery.attempts[-1]["result"])[:100] if delivery.attempts else ""

    @admin.display(description=_("Body"))
    def content(self, delivery: Delivery) -> str:
        return preformatted(delivery.body)

    @admin.display(description=_("Attempts"))
    def attempt_log(self, delivery: Delivery) -> str:
        attempts = [(datetime.fromisoformat(each["time"]), each["result"]) for each in delivery.attempts]
        return preformatted("\n".join(f"{_local(time)}  {in_words(result)}" for time, result in attempts))

    @admin.action(description=_("Replay"), permissions=["operate"])
    def replay(self, request: HttpRequest, queryset: QuerySet[Delivery]) -> None:
        if count := feeding.replay(queryset):
            messages.info(request, _("Queued again: %s.") % count)
        else:
            text = _("Nothing was queued. Only a failed delivery that still has its dead letter can be replayed.")
            messages.warning(request, text)

    @admin.action(description=_("Dismiss"), permissions=["operate"])
    def dismiss(self, request: HttpRequest, queryset: QuerySet[Delivery]) -> HttpResponse | None:
        failed = queryset.filter(status=Delivery.Status.FAILED).select_related("policy")
        if question := confirm_action(request, failed, _("Dismiss"), DISMISSAL, self._describe):
            return question
        self._dismiss(request, failed)
        return None

    @action(description=_("Replay"), url_path="replay", permissions=["operate"])
    def replay_one(self, request: HttpRequest, object_id: str) -> HttpResponse:
        delivery = self.get_object_or_404(request, object_id)
        if request.method != "POST":
            return ask_to_confirm(request, _("Replay"), self._describe(delivery))
        self.replay(request, Delivery.objects.filter(pk=delivery.pk))
        return redirect("admin:egress_delivery_change", delivery.pk)

    @action(description=_("Dismiss"), url_path="dismiss", permissions=["operate"])
    def dismiss_one(self, request: HttpRequest, object_id: str) -> HttpResponse:
        delivery = self.get_object_or_404(request, object_id)
        if request.method != "POST":
            return ask_to_confirm(request, _("Dismiss"), f"{DISMISSAL} {self._describe(delivery)}")
        self._dismiss(request, Delivery.objects.filter(pk=delivery.pk))
        return redirect("admin:egress_delivery_change", delivery.pk)

    def _dismiss(self, request: HttpRequest, deliveries: QuerySet[Delivery]) -> None:
        messages.success(request, _("Dismissed: %s. Qapu will not try again.") % feeding.dismiss(deliveries))

    def _describe(self, delivery: Delivery) -> str:
        return f"{delivery.policy}, {_local(delivery.create_time)}: {self.last_result(delivery)}"


def _local(time: datetime) -> str:
    return localize(timezone.localtime(time))
