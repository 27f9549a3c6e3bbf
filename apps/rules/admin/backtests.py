"""The backtest page, and the short backtest on a rule group's own page."""

from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext_lazy as _

from apps.core.admin_base import render_page
from apps.core.admin_forms import DayField, errors_on_form
from apps.devices.admin.fields import device_choice
from apps.rules import backtest
from apps.rules.models import RuleGroup
from apps.telemetry.admin_forms import PeriodForm


class BacktestForm(PeriodForm):
    device = device_choice()
    first_day = DayField(label=_("First day"), required=False, help_text=_("Leave it empty for the last 30 days."))
    field_order = ["device"]


def backtest_page(request: HttpRequest, group: RuleGroup) -> HttpResponse:
    form = BacktestForm(request.POST or None, initial={"device": group.devices.first()})
    result = None
    if form.is_valid():
        device = form.cleaned_data["device"]
        with errors_on_form(form):
            result = backtest.run(group, device, *form.bounds(device.zone))
    title = _("Backtest: %s") % group
    buttons = [("run", _("Run"))]
    return render_page(request, title, "rules/backtest_page.html", form=form, buttons=buttons, backtest=result)


def recent_backtest(group: RuleGroup) -> dict[str, object]:
    """Backtests the last 30 days on the first device that the group watches."""
    if not (device := group.devices.first() or group.watched.first()):
        return {}
    return {"backtest": backtest.run(group, device, None, None), "backtest_device": device}
