from collections.abc import Iterable

from django import forms
from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.html import format_html_join
from django.utils.translation import gettext_lazy as _
from unfold import widgets
from unfold.dataclasses import UnfoldAction
from unfold.decorators import action

from apps.accounts.admin import AdminRequest
from apps.accounts.models import Project
from apps.core.admin_actions import confirm_action
from apps.core.admin_base import BaseAdmin, RecordAdmin, ask_to_confirm, changelist_url, faults_as_messages
from apps.devices.admin_forms import devices_choice
from apps.fota import images, rollouts
from apps.fota.models import Image, Rollout, Target

CANCELLING = _("The devices that still wait are skipped, and a cancelled rollout cannot be resumed.")
RESULTS = {
    "pause": _("{} is paused. Nothing more is sent, but a burn that has begun is followed to its end."),
    "resume": _("{} is running again."),
    "cancel": _("{} is cancelled. The devices that were waiting are skipped."),
}


class UploadForm(forms.ModelForm):
    file = forms.FileField(label=_("Intel HEX file"), widget=widgets.UnfoldAdminFileFieldWidget)

    def clean_file(self) -> None:
        self.instance.fill(self.cleaned_data["file"].read(images.MAX_BYTES + 1))


@admin.register(Image)
class ImageAdmin(BaseAdmin):
    add_form = UploadForm
    list_display = ["id", "version", "model", "size", "md5", "is_released"]
    readonly_once_saved = ["id", "version", "model", "size", "md5"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Image]:
        return super().get_queryset(request).defer("content")


class NewRolloutForm(forms.ModelForm):
    devices = devices_choice()
    project = forms.ModelChoiceField(
        Project.objects.all(),
        label=_("And the devices of this project"),
        required=False,
        widget=widgets.UnfoldAdminSelectWidget,
    )
    all_devices = forms.BooleanField(
        label=_("Every device of the image's model"), required=False, widget=widgets.UnfoldBooleanWidget
    )

    def clean(self) -> None:
        super().clean()
        if not self.errors:
            data = self.cleaned_data
            self.chosen_devices = rollouts.choose(
                Rollout(image=data["image"]), data["devices"], data["project"], data["all_devices"]
            )


@admin.register(Rollout)
class RolloutAdmin(BaseAdmin):
    can_delete = False
    add_form = NewRolloutForm
    readonly_once_saved = ["image", "status", "wave", "progress", "created_by"]
    list_display = ["id", "image", "status", "wave", "progress", "create_time"]
    list_filter = ["status"]
    actions = ["pause", "resume", "cancel"]
    actions_detail = ["pause_one", "resume_one", "cancel_one"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Rollout]:
        return super().get_queryset(request).select_related("image").defer("image__content")

    def save_model(self, request: AdminRequest, obj: Rollout, form: NewRolloutForm, change: bool) -> None:
        if change:
            obj.save(update_fields=form.changed_data)
        else:
            rollouts.start(obj, form.chosen_devices, request.user)

    @admin.display(description=_("Devices"))
    def progress(self, rollout: Rollout) -> str:
        labels = dict(Target._meta.get_field("state").flatchoices)
        counts = [
            (changelist_url(Target, rollout=rollout.pk, state__exact=state), labels[state], count)
            for state, count in rollouts.counts(rollout).items()
            if count
        ]
        return format_html_join(", ", '<a class="q-link" href="{}">{}: {}</a>', counts)

    def get_actions_detail(self, request: HttpRequest, object_id: int) -> list[UnfoldAction]:
        rollout = self.get_object(request, str(object_id))
        possible = {f"{verb}_one" for verb in RESULTS if rollout and rollout.status in rollouts.ALLOWED_FROM[verb]}
        return [each for each in super().get_actions_detail(request, object_id) if each.method.__name__ in possible]

    def _change(self, request: HttpRequest, chosen: Iterable[Rollout], verb: str) -> None:
        for rollout in chosen:
            with faults_as_messages(request):
                rollouts.change(rollout, verb)
                messages.success(request, RESULTS[verb].format(rollout))

    def _change_one(self, request: HttpRequest, object_id: str, verb: str, title: object, text: object) -> HttpResponse:
        rollout = self.get_object_or_404(request, object_id)
        if request.method != "POST":
            return ask_to_confirm(request, title, f"{rollout}, {rollout.image}. {text}")
        self._change(request, [rollout], verb)
        return redirect("admin:fota_rollout_change", rollout.pk)

    @admin.action(description=_("Pause"), permissions=["change"])
    def pause(self, request: HttpRequest, queryset: QuerySet[Rollout]) -> None:
        self._change(request, queryset, "pause")

    @admin.action(description=_("Resume"), permissions=["change"])
    def resume(self, request: HttpRequest, queryset: QuerySet[Rollout]) -> None:
        self._change(request, queryset, "resume")

    @admin.action(description=_("Cancel the rollout"), permissions=["change"])
    def cancel(self, request: HttpRequest, queryset: QuerySet[Rollout]) -> HttpResponse | None:
        if question := confirm_action(request, queryset, _("Cancel the rollout"), CANCELLING):
            return question
        self._change(request, queryset, "cancel")
        return None

    @action(description=_("Pause"), url_path="pause", permissions=["change"])
    def pause_one(self, request: HttpRequest, object_id: str) -> HttpResponse:
        text = _("Nothing more is sent until you resume it.")
        return self._change_one(request, object_id, "pause", _("Pause"), text)

    @action(description=_("Resume"), url_path="resume", permissions=["change"])
    def resume_one(self, request: HttpRequest, object_id: str) -> HttpResponse:
        text = _("The devices that wait will get this firmware. If failures have stopped it, look at those first.")
        return self._change_one(request, object_id, "resume", _("Resume"), text)

    @action(description=_("Cancel the rollout"), url_path="cancel", permissions=["change"])
    def cancel_one(self, request: HttpRequest, object_id: str) -> HttpResponse:
        return self._change_one(request, object_id, "cancel", _("Cancel the rollout"), CANCELLING)


@admin.register(Target)
class TargetAdmin(RecordAdmin):
    list_display = ["rollout", "device_link", "wave", "state", "detail", "update_time"]
    list_filter = ["state"]
