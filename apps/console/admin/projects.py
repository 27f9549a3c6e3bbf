"""Projects, and what can be done to all of a project's pumps at once."""

from collections.abc import Callable
from functools import partial

from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext_lazy as _
from unfold.decorators import action

from apps.accounts.admin import AdminRequest
from apps.accounts.models import Project
from apps.commands import projects
from apps.commands.models import Source
from apps.core.admin_base import BaseAdmin, ask_to_confirm, render_page
from apps.devices import access
from apps.handovers import people

STOP_ALL = _("Stop all pumps")
CLEAR_ALL = _("Clear alarm lock-outs")


@admin.register(Project)
class ProjectAdmin(BaseAdmin):
    search_fields = ["name"]
    actions_detail = ["stop_all", "clear_alarms"]

    def delete_model(self, request: HttpRequest, obj: Project) -> None:
        people.delete_project(obj)

    # Unfold would look a dotted permission up in the database at start-up, before a new one has been migrated.
    def has_stop_permission(self, request: HttpRequest, object_id: str | None = None) -> bool:
        return request.user.has_perm(access.SEND_COMMANDS)

    def has_clear_permission(self, request: HttpRequest, object_id: str | None = None) -> bool:
        return request.user.has_perm("commands.change_lockout")

    @action(description=STOP_ALL, url_path="stop", permissions=["stop"])
    def stop_all(self, request: AdminRequest, object_id: str) -> HttpResponse:
        project = self.get_object_or_404(request, object_id)
        question = _("This stops the real motor of every pump in %s.") % project
        return _confirm_and_do(
            request, STOP_ALL, question, partial(projects.stop_all, project, request.user, Source.ADMIN)
        )

    @action(description=CLEAR_ALL, url_path="clear-lockouts", permissions=["clear"])
    def clear_alarms(self, request: AdminRequest, object_id: str) -> HttpResponse:
        project = self.get_object_or_404(request, object_id)
        question = (
            _("The pumps in %s that an alarm has locked out can then start again. Other lock-outs stay.") % project
        )
        return _confirm_and_do(request, CLEAR_ALL, question, partial(projects.clear_alarms, project, request.user))


def _confirm_and_do(
    request: HttpRequest, title: object, question: str, do: Callable[[], list[projects.Result]]
) -> HttpResponse:
    if request.method != "POST":
        return ask_to_confirm(request, title, question)
    needs_attention = (projects.Outcome.FAILED, projects.Outcome.REFUSED)
    results = sorted(do(), key=lambda result: result.outcome not in needs_attention)
    return render_page(request, title, "console/pump_results.html", results=results)
