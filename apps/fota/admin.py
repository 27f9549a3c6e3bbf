from typing import Any

from django import forms
from django.contrib import admin, messages
from django.contrib.admin.widgets import AutocompleteSelectMultiple
from django.db.models import QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html_join
from django.utils.translation import gettext_lazy as _
from unfold import widgets
from unfold.admin import ModelAdmin

from apps.accounts.models import Project
from apps.core.admin_base import RecordAdmin, user_of
from apps.core.envelope import Conflict
from apps.devices.models import Device
from apps.fota import images, rollouts
from apps.fota.models import Image, Rollout, Target


class UploadForm(forms.ModelForm):
    file = forms.FileField(label=_("Intel HEX file"), widget=widgets.UnfoldAdminFileFieldWidget)

    def clean_file(self) -> None:
        self.instance.fill(self.cleaned_data["file"].read(images.MAX_BYTES + 1))


@admin.register(Image)
class ImageAdmin(ModelAdmin):
    list_display = ["id", "version", "model", "size", "md5", "is_released"]
    list_select_related = ["model"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Image]:
        return super().get_queryset(request).defer("content")

    def get_form(self, request: HttpRequest, obj: Any = None, **kwargs: Any) -> Any:
        return super().get_form(request, obj, **kwargs | ({} if obj else {"form": UploadForm}))

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        return self.list_display[:-1] if obj else []


class StartForm(forms.ModelForm):
    devices = forms.ModelMultipleChoiceField(
        Device.objects.all(),
        label=_("Devices"),
        required=False,
        widget=AutocompleteSelectMultiple(Target._meta.get_field("device"), admin.site),
    )
    project = forms.ModelChoiceField(
        Project.objects.all(), label=_("And this project's"), required=False, widget=widgets.UnfoldAdminSelectWidget
    )
    all_devices = forms.BooleanField(
        label=_("Every device of the image's model"), required=False, widget=widgets.UnfoldBooleanWidget
    )

    def clean(self) -> None:
        super().clean()
        if not self.errors:
            data = self.cleaned_data
            self.chosen = rollouts.choose(
                Rollout(image=data["image"]), data["devices"], data["project"], data["all_devices"]
            )


@admin.register(Rollout)
class RolloutAdmin(ModelAdmin):
    list_display = ["id", "image", "status", "wave", "progress", "create_time"]
    list_filter = ["status"]
    actions = ["pause", "resume", "cancel"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Rollout]:
        return super().get_queryset(request).select_related("image").defer("image__content")

    def get_form(self, request: HttpRequest, obj: Any = None, **kwargs: Any) -> Any:
        return super().get_form(request, obj, **kwargs | ({} if obj else {"form": StartForm}))

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        return ["image", "status", "wave", "progress", "created_by"] if obj else []

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def save_model(self, request: HttpRequest, obj: Rollout, form: Any, change: bool) -> None:
        obj.save(update_fields=form.changed_data) if change else rollouts.start(obj, form.chosen, user_of(request))

    @admin.display(description=_("Devices"))
    def progress(self, rollout: Rollout) -> str:
        listing, labels = reverse("admin:fota_target_changelist"), dict(Target._meta.get_field("state").flatchoices)
        counted = [(listing, rollout.pk, state, labels[state], n) for state, n in rollouts.counts(rollout).items() if n]
        return format_html_join(
            ", ", '<a class="text-primary-600" href="{}?rollout={}&state__exact={}">{}: {}</a>', counted
        )

    def _change(self, request: HttpRequest, chosen: QuerySet[Rollout], verb: str) -> None:
        for rollout in chosen:
            try:
                rollouts.change(rollout, verb)
            except Conflict as conflict:
                self.message_user(request, conflict.error.message, messages.ERROR)

    @admin.action(description=_("Pause"), permissions=["change"])
    def pause(self, request: HttpRequest, chosen: QuerySet[Rollout]) -> None:
        self._change(request, chosen, "pause")

    @admin.action(description=_("Resume"), permissions=["change"])
    def resume(self, request: HttpRequest, chosen: QuerySet[Rollout]) -> None:
        self._change(request, chosen, "resume")

    @admin.action(description=_("Cancel"), permissions=["change"])
    def cancel(self, request: HttpRequest, chosen: QuerySet[Rollout]) -> None:
        self._change(request, chosen, "cancel")


@admin.register(Target)
class TargetAdmin(RecordAdmin):
    list_display = ["rollout", "device_link", "wave", "state", "detail", "update_time"]
    list_filter = ["state"]
    list_select_related = ["rollout"]
