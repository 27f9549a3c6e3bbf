"""The rule template that warns of the reactive penalty before it is due."""

from django.core.exceptions import ValidationError
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from apps.devices import sites
from apps.devices.models import Device
from apps.finance.terms import Agreement, Terms
from apps.rules import presets, transitions


def _rules(share: float, device: Device) -> presets.Rules:
    site = sites.of_device(device)
    agreement = Terms.of(site).on(timezone.now().astimezone(device.zone).date())
    if isinstance(agreement, Agreement) and agreement.is_exempt:
        raise ValidationError({"devices": _("The supply of {} is exempt from reactive limits.").format(device.pk)})
    if not (isinstance(agreement, Agreement) and (limit := agreement.limit)):
        raise ValidationError({"devices": _("{} needs a site whose tariff has reactive limits.").format(device.pk)})
    window = {"kind": transitions.STATISTIC, "period": "1m", "statistic": transitions.PERCENT}
    return [
        window | rule
        for variable, percent in (("RE_G_DELTA", limit.lagging_pct), ("RE_L_DELTA", limit.leading_pct))
        for rule in presets.compare([variable], ">", float(percent) * share / 100, float(percent) * share / 110)
    ]


presets.TEMPLATES["reactive_energy"] = presets.Template(
    _("Reactive energy near its limit"),
    _("the share of the tariff's limits, in %"),
    90,
    _rules,
)
