from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.html import format_html_join
from django.utils.translation import gettext_lazy as _
from unfold import widgets

from apps.accounts.admin import AdminRequest
from apps.accounts.models import Project
from apps.core.admin_base import BaseAdmin, RecordAdmin, changelist_url, faults_as_messages
from apps.devices.admin_forms import devices_choice
from apps.fota import images, rollouts
from apps.fota.models import Image, Rollout, Target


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

    def _change(self, request: HttpRequest, queryset: QuerySet[Rollout], verb: str) -> None:
        for rollout in queryset:
            with faults_as_messages(request):
                rollouts.change(rollout, verb)

    @admin.action(description=_("Pause"), permissions=["change"])
    def pause(self, request: HttpRequest, queryset: QuerySet[Rollout]) -> None:
        self._change(request, queryset, "pause")

    @admin.action(description=_("Resume"), permissions=["change"])
    def resume(self, request: HttpRequest, queryset: QuerySet[Rollout]) -> None:
        self._change(request, queryset, "resume")

    @admin.action(description=_("Cancel"), permissions=["change"])
    def cancel(self, request: HttpRequest, queryset: QuerySet[Rollout]) -> None:
        self._change(request, queryset, "cancel")


@admin.register(Target)
class TargetAdmin(RecordAdmin):
    list_display = ["rollout", "device_link", "wave", "state", "detail", "update_time"]
    list_filter = ["state"]
