"""The base classes and page functions that every app's admin uses."""

import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

from django import forms
from django.contrib import admin, messages
from django.contrib.admin.utils import get_fields_from_path, unquote
from django.db.models import CharField, Model, QuerySet, TextField
from django.http import Http404, HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.urls import reverse
from django.utils.cache import add_never_cache_headers
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _
from unfold.admin import ModelAdmin
from unfold.paginator import InfinitePaginator

from apps.core import admin_fields, admin_values
from apps.core.admin_deletions import Deletion
from apps.core.admin_devices import MAX_SEARCH_LENGTH, DeviceColumn, find_ids
from apps.core.envelope import Fault, printable

if TYPE_CHECKING:
    from django_stubs_ext import StrOrPromise

TRACE_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
# These foreign keys have too many choices for a drop-down list.
AUTOCOMPLETED = ["author", "device", "owner", "project", "site", "tariff", "user"]
# A confirmation page lists what is deleted, its counts, the missing permissions and the reasons against it.
DeletedObjects = tuple[list[str], dict[str, int], set[str], list[str]]


class BaseAdmin(ModelAdmin):
    """The base of every admin. Its search ignores case and accents, and its forms have a `current_user`."""

    can_add = can_change = can_delete = True  # False denies it even to a superuser.
    add_form: type[forms.ModelForm] | None = None
    readonly_once_saved: Sequence[str] = ()
    readonly_if_protected: Sequence[str] = ()
    why_protected: "StrOrPromise" = _("It is built into Qapu.")

    def has_add_permission(self, request: HttpRequest) -> bool:
        return self.can_add and super().has_add_permission(request)

    def has_change_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return self.can_change and super().has_change_permission(request, obj)

    def has_delete_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        if obj and self.is_protected(obj):
            return False
        return self.can_delete and super().has_delete_permission(request, obj)

    def is_protected(self, row: Any) -> bool:
        """Whether nobody may delete this row, for the reason in `why_protected`."""
        return False

    def why_not_deleted(self, request: HttpRequest, row: Any) -> str | None:
        """A row that nobody can delete by itself, such as a SIM's connection, goes with the row that it belongs to."""
        if not self.can_delete or self.has_delete_permission(request, row):
            return None
        if self.is_protected(row):
            return str(self.why_protected)
        return str(_("You lack the permission to delete these."))

    def warn_of_deletion(self, rows: Collection[Any]) -> str | None:
        """Returns what else changes if these rows go, whether they were selected or belong to a row that was."""
        return None

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> DeletedObjects:
        """Django would put every refusal down to a missing permission, even for a superuser."""
        deletion = Deletion(request, objs)
        refusals = deletion.refusals()
        if not refusals and not request.POST.get("post"):
            for warning in deletion.warnings():
                messages.warning(request, warning)
        return deletion.lines(), deletion.counts(), set(), refusals

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> Sequence[str]:
        if not obj:
            return self.readonly_fields
        protected = self.readonly_if_protected if self.is_protected(obj) else ()
        return [*self.readonly_fields, *self.readonly_once_saved, *protected]

    def get_autocomplete_fields(self, request: HttpRequest) -> Sequence[str]:
        return [*self.autocomplete_fields, *AUTOCOMPLETED]

    def get_list_display(self, request: HttpRequest) -> Sequence[Any]:
        columns = {
            field.name: admin_values.readable_column(field, formatter)
            for field in self.opts.fields
            if (formatter := admin_values.formatter_for(field))
        }
        return [columns.get(name, name) for name in super().get_list_display(request)]

    def get_list_select_related(self, request: HttpRequest) -> Sequence[str] | bool:
        """By itself, Django would not join the foreign keys in `list_display` that may be null."""
        shown = [field.name for field in self.opts.fields if field.is_relation and field.name in self.list_display]
        return [*shown, *(self.list_select_related or ())]

    def get_form(self, request: HttpRequest, obj: Any = None, *args: Any, **kwargs: Any) -> Any:
        if self.add_form and not obj:
            kwargs["form"] = self.add_form
        kwargs["formfield_callback"] = partial(admin_fields.for_model_field, self, request)
        form = super().get_form(request, obj, *args, **kwargs)  # Django makes a new class for each request.
        form.current_user = request.user
        return form

    def get_formsets_with_inlines(self, request: HttpRequest, obj: Any = None) -> Iterator[Any]:
        for inline in self.get_inline_instances(request, obj):
            make_field = partial(admin_fields.for_model_field, inline, request)
            yield inline.get_formset(request, obj, formfield_callback=make_field), inline

    def delete_queryset(self, request: HttpRequest, queryset: QuerySet) -> None:
        """The list's action deletes row by row, so that it cannot bypass a subclass's `delete_model`."""
        for row in queryset:
            self.delete_model(request, row)

    def get_search_fields(self, request: HttpRequest) -> Sequence[str]:
        """Django's own `icontains` depends on the database's locale, and does not ignore accents."""
        return [f"{path}__folded__contains" if self._is_text(path) else path for path in self.search_fields]

    def _is_text(self, path: str) -> bool:
        if path.startswith("=") or path.endswith("_id"):  # Ids are hexadecimal, so they need no folding.
            return False
        return isinstance(get_fields_from_path(self.model, path)[-1], CharField | TextField)

    def get_search_results(self, request: HttpRequest, queryset: QuerySet, term: str) -> tuple[QuerySet, bool]:
        return super().get_search_results(request, queryset, printable(term, MAX_SEARCH_LENGTH))

    def get_object_or_404(self, request: HttpRequest, object_id: str) -> Any:
        if not (row := self.get_object(request, object_id)):
            raise Http404
        return row


class RecordAdmin(DeviceColumn, BaseAdmin):
    """A table that only Qapu writes, and that may be too long to count or to search by parts of words."""

    can_add = can_change = can_delete = False
    paginator = InfinitePaginator
    show_full_result_count = False
    ordering = ["-id"]
    sortable_by = ()
    show_facets = admin.ShowFacets.NEVER
    search_fields = ["device_id"]
    search_help_text = _("A device's name or whole id")
    max_searched_devices = 1000
    # A search or a filter is only fast in the order of its index. This gives that order by query parameter.
    ordering_by_parameter: dict[str, str] = {}

    def get_ordering(self, request: HttpRequest) -> list[str]:
        for parameter, order in self.ordering_by_parameter.items():
            if request.GET.get(parameter):
                return [order]
        return self.ordering

    def has_operate_permission(self, request: HttpRequest, object_id: str | None = None) -> bool:
        """Nobody can edit a record, but the permission to change it allows actions such as a replay."""
        return request.user.has_perm(f"{self.opts.app_label}.change_{self.opts.model_name}")

    def get_search_results(self, request: HttpRequest, queryset: QuerySet, term: str) -> tuple[QuerySet, bool]:
        term = printable(term, MAX_SEARCH_LENGTH).strip()
        if not (term and self.search_fields):
            return queryset, False
        with faults_as_messages(request):
            return self.search(queryset, term), False
        return queryset.none(), False

    def search(self, queryset: QuerySet, term: str) -> QuerySet:
        device_ids = find_ids(term, self.max_searched_devices)
        return queryset.alias(searched_device=self.device_of_row()).filter(searched_device__in=device_ids)


class TracedAdmin(RecordAdmin):
    search_fields = ["device_id", "trace_id"]
    search_help_text = _("A device's name or whole id, or a trace id")
    max_searched_devices = 10  # These tables are the longest, and the rows of several devices must be sorted.

    def search(self, queryset: QuerySet, term: str) -> QuerySet:
        if TRACE_ID.fullmatch(term):
            return queryset.filter(trace_id=term.lower())
        return super().search(queryset, term)


class LockingAdmin(BaseAdmin):
    """A form saves all of its row's columns, so this locks the row against handovers before it reads it."""

    def changeform_view(self, request: HttpRequest, object_id: str | None = None, *args: Any, **kwargs: Any) -> Any:
        if request.method == "POST" and object_id and (row := self.get_object(request, unquote(object_id))):
            self.lock(row)
        return super().changeform_view(request, object_id, *args, **kwargs)

    def lock(self, row: Any) -> None:
        raise NotImplementedError


class FixedChoicesFilter(admin.SimpleListFilter):
    labels: "Mapping[str, StrOrPromise]"

    def lookups(self, request: HttpRequest, model_admin: admin.ModelAdmin) -> list[tuple[str, str]]:
        return [(value, str(label)) for value, label in self.labels.items()]


@contextmanager
def faults_as_messages(request: HttpRequest) -> Iterator[None]:
    try:
        yield
    except Fault as fault:
        messages.error(request, fault.error.message)


def preformatted(content: object) -> str:
    """Returns text or JSON as escaped HTML that keeps its spacing."""
    text = content if isinstance(content, str) else json.dumps(content, indent=2, ensure_ascii=False)
    return format_html('<pre style="white-space: pre-wrap; overflow-wrap: anywhere">{}</pre>', text)


def link(url: str, text: object) -> str:
    return format_html('<a class="q-link" href="{}">{}</a>', url, text)


def changelist_url(model: type[Model], **query: str | int) -> str:
    return reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_changelist", query=query)


def render_page(
    request: HttpRequest, title: object, template: str = "core/form_page.html", **context: object
) -> HttpResponse:
    """Renders a page within the admin's frame. It may show a secret, so no cache may keep it."""
    response = TemplateResponse(request, template, {**admin.site.each_context(request), "title": title, **context})
    add_never_cache_headers(response)
    return response


def ask_to_confirm(request: HttpRequest, title: object, text: object, form: forms.Form | None = None) -> HttpResponse:
    """Asks before a link changes anything. The button posts to the same address, and is audited by its name."""
    return render_page(request, title, intro=text, form=form, buttons=[("yes", title)], changes_nothing=True)
