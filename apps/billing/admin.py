"""The pages for a project's settings, prices, accounts and payments. Those for statements are in `statement_admin`."""

from collections.abc import Collection
from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils import timezone
from django.utils.html import format_html_join
from django.utils.translation import gettext_lazy as _
from unfold.admin import TabularInline
from unfold.decorators import action
from unfold.forms import PaginationInlineFormSet

from apps.accounts.admin import AdminRequest
from apps.accounts.models import User
from apps.billing import accounts, charging, former_sites, models, payments, prepaid
from apps.billing.models import Account, BillingSettings, Payment, Price, SiteMove, Statement
from apps.billing.statement_admin import StatementAdmin
from apps.billing.statements.wording import number
from apps.core.admin_base import BaseAdmin, ask_to_confirm, changelist_url, faults_as_messages, link
from apps.core.admin_forms import ServiceForm

admin.site.register(Statement, StatementAdmin)
BY_HOLDER = ["user__username", "user__first_name", "user__last_name", "project__name"]


@admin.register(BillingSettings)
class BillingSettingsAdmin(BaseAdmin):
    list_display = ["project", "currency", "is_prepaid"]
    readonly_once_saved = ["project"]
    why_protected = _("The project is prepaid, or already has prices, payments or statements in this currency.")

    def is_protected(self, row: BillingSettings) -> bool:
        return row.is_prepaid or row.is_currency_in_use()

    def save_model(self, request: HttpRequest, obj: BillingSettings, form: forms.ModelForm, change: bool) -> None:
        obj.save()
        prepaid.review_project(obj.project_id)


class BandFormSet(PaginationInlineFormSet):
    def clean(self) -> None:
        super().clean()
        if not any(self.errors):
            kept = [form for form in self.forms if form.cleaned_data and not form.cleaned_data.get("DELETE")]
            models.check_bands([form.instance for form in kept])


class BandInline(TabularInline):
    model = models.PriceBand
    formset = BandFormSet
    extra = 1


@admin.register(Price)
class PriceAdmin(BaseAdmin):
    list_display = ["project", "site", "valid_from", "valid_until", "unit", "band_prices"]
    search_fields = ["project__name", "site__name"]
    readonly_once_saved = ["project"]
    inlines = [BandInline]

    def get_queryset(self, request: HttpRequest) -> QuerySet:
        return super().get_queryset(request).prefetch_related("bands")

    @admin.display(description=_("Prices"))
    def band_prices(self, price: Price) -> str:
        return " · ".join(f"{band.start:%H:%M} {number(band.price)}" for band in price.bands.all())

    def save_model(self, request: HttpRequest, obj: Price, form: forms.ModelForm, change: bool) -> None:
        if change:
            charging.redo(Price.objects.get(pk=obj.pk))
        obj.save()
        charging.redo(obj)

    def warn_of_deletion(self, rows: Collection[Price]) -> str:
        text = _(
            "This changes past bills and members' balances. The water of these dates loses its price, or gets the"
            " project's general one. To stop a price from now on, give it an end date instead."
        )
        return str(text)

    def delete_model(self, request: HttpRequest, obj: Price) -> None:
        charging.redo(obj)
        obj.delete()


@admin.register(SiteMove)
class FormerSiteAdmin(BaseAdmin):
    can_add = can_change = can_delete = False
    list_display = fields = ["site", "old_project", "create_time"]
    search_fields = ["site__name", "old_project__name"]
    actions_detail = ["give_up"]

    def get_queryset(self, request: HttpRequest) -> QuerySet:
        return super().get_queryset(request).exclude(old_project=None)

    def has_give_up_permission(self, request: HttpRequest, object_id: str | None = None) -> bool:
        return request.user.has_perm("billing.delete_sitemove")

    @action(description=_("It was a mistake"), url_path="give-up", permissions=["give_up"])
    def give_up(self, request: HttpRequest, object_id: str) -> HttpResponse:
        move = self.get_object_or_404(request, object_id)
        if request.method != "POST":
            text = _("The project's charges for this time at the site are removed. The site's next project bills it.")
            return ask_to_confirm(request, _("It was a mistake"), text)
        former_sites.give_up(move)
        return redirect(changelist_url(SiteMove))


@admin.register(Account)
class AccountAdmin(BaseAdmin):
    can_add = can_change = False
    list_display = ["__str__", "paid", "charged", "balance", "unpriced_hours"]
    fields = ["project", "user", "paid", "charged", "balance", "unpriced_hours", "links"]
    search_fields = BY_HOLDER
    ordering = ["project", "user__first_name", "user__last_name"]
    actions_detail = ["pay", "issue"]

    def get_queryset(self, request: HttpRequest) -> QuerySet:
        return accounts.with_balances(super().get_queryset(request)).select_related("user", "project")

    @admin.display(description=_("Paid"))
    def paid(self, account: Any) -> str:
        return number(account.paid)

    @admin.display(description=_("Charged"))
    def charged(self, account: Any) -> str:
        return number(account.charged)

    @admin.display(description=_("Balance (debt below zero)"), ordering="balance")
    def balance(self, account: Any) -> str:
        return number(account.balance)

    @admin.display(description=_("Hours not charged"), ordering="unpriced_hours")
    def unpriced_hours(self, account: Any) -> str:
        return number(round(account.unpriced_hours, 2))

    @admin.display(description=_("Payments and statements"))
    def links(self, account: Account) -> str:
        pages = {_("Payments"): Payment, _("Statements"): Statement}
        links = ([link(changelist_url(model, account=account.pk), text)] for text, model in pages.items())
        return format_html_join(" · ", "{}", links)

    def has_pay_permission(self, request: HttpRequest, object_id: str | None = None) -> bool:
        return request.user.has_perm("billing.add_payment")

    def has_issue_permission(self, request: HttpRequest, object_id: str | None = None) -> bool:
        return request.user.has_perm("billing.add_statement")

    @action(description=_("Enter a payment"), permissions=["pay"])
    def pay(self, request: HttpRequest, object_id: str) -> HttpResponse:
        account = self.get_object_or_404(request, object_id)
        query = {"account": account.pk, "currency": BillingSettings.of(account.project).currency}
        return redirect(reverse("admin:billing_payment_add", query=query))

    @action(description=_("Draft or issue statements"), permissions=["issue"])
    def issue(self, request: HttpRequest, object_id: str) -> HttpResponse:
        account = self.get_object_or_404(request, object_id)
        query = {"project": account.project_id, "account": account.pk}
        return redirect(reverse("admin:billing_statement_add", query=query))


class PaymentForm(ServiceForm):
    current_user: User

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["kind"].choices = payments.ENTERED_KINDS  # type: ignore[attr-defined]
        self.fields["date"].validators += models.DATE_LIMITS
        self.initial.setdefault("date", timezone.localdate())

    def call_service(self) -> Payment:
        given = dict(self.cleaned_data)
        account = given.pop("account")
        return payments.enter(account.project, account.user, by=self.current_user, **given)


@admin.register(Payment)
class PaymentAdmin(BaseAdmin):
    can_change = can_delete = False
    add_form = PaymentForm
    list_display = ["id", "date", "account", "kind", "amount", "currency", "note", "reverses"]
    list_select_related = ["account__user", "account__project"]
    list_filter = ["kind"]
    search_fields = [f"account__{path}" for path in BY_HOLDER]
    autocomplete_fields = ["account"]
    readonly_once_saved = ["reverses", "entered_by", "create_time"]
    actions_detail = ["reverse_payment"]

    def has_enter_permission(self, request: HttpRequest, object_id: str | None = None) -> bool:
        return self.has_add_permission(request)

    @action(description=_("Reverse"), url_path="reverse", permissions=["enter"])
    def reverse_payment(self, request: AdminRequest, object_id: str) -> HttpResponse:
        payment = self.get_object_or_404(request, object_id)
        if request.method != "POST":
            text = _("This enters the opposite of “{}”. Both stay in the account.").format(payment)
            return ask_to_confirm(request, _("Reverse"), text)
        with faults_as_messages(request):
            payments.reverse(payment, by=request.user)
        return redirect(changelist_url(Payment, account=payment.account_id))
