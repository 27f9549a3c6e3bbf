"""A rule group in words, for the admin."""

from django.utils.formats import number_format
from django.utils.translation import gettext

from apps.rules import transitions
from apps.rules.models import Rule, RuleGroup
from apps.telemetry import catalogue


def of_group(group: RuleGroup, *, in_full: bool = False) -> str:
    """`in_full` adds the meanings of variables and bits, and the units of limits."""
    separator = gettext(", and ") if group.match_type == RuleGroup.Match.ALL else gettext(", or ")
    sentence = gettext("Unless {}.") if group.match_type == RuleGroup.Match.NOT else gettext("When {}.")
    return sentence.format(separator.join(of_rule(rule, in_full=in_full) for rule in group.rules.all()))


def of_rule(rule: Rule, *, in_full: bool = False) -> str:
    variable, unit = _explain(rule) if in_full else (rule.variable, "")
    subject = {
        transitions.BIT: gettext("bit {bit} of {variable}"),
        transitions.STATISTIC: gettext("the {period} {statistic} of {variable}"),
        transitions.SILENCE: gettext("the silence, in seconds,"),
        transitions.DECLINE: gettext("the rise in energy for a m³, in percent,"),
    }.get(rule.kind, "{variable}")
    periods = {"1d": gettext("day's"), "1w": gettext("week's"), "1m": gettext("month's")}
    period = periods.get(rule.period, rule.period) if in_full else rule.period
    named = subject.format(bit=rule.bit, variable=variable, period=period, statistic=gettext(rule.statistic))
    comparison = {
        ">": gettext("{subject} is above {limit}"),
        ">=": gettext("{subject} is at least {limit}"),
        "<": gettext("{subject} is below {limit}"),
        "<=": gettext("{subject} is at most {limit}"),
        "==": gettext("{subject} is {limit}"),
        "!=": gettext("{subject} is not {limit}"),
    }[rule.operator].format(subject=named, limit=_number(rule.threshold, unit))
    if rule.duration_sec:
        comparison = gettext("{rule} for {seconds} s").format(rule=comparison, seconds=rule.duration_sec)
    if rule.waits_for_start:
        comparison = gettext("{} once the pump has started").format(comparison)
    if rule.reset_threshold is not None:
        limit = _number(rule.reset_threshold, unit)
        comparison = gettext("{rule} (ending at {limit})").format(rule=comparison, limit=limit)
    return comparison


def _explain(rule: Rule) -> tuple[str, str]:
    """Return the rule's variable with its meaning, and the unit of its limits."""
    if rule.variable == "STATUS" and rule.bit in catalogue.REGISTER_BITS:
        return f"STATUS ({gettext(catalogue.REGISTER_BITS[rule.bit])})", ""
    if not (entry := catalogue.ALL.get(rule.variable)):
        return rule.variable, ""
    unit = {"count": "", transitions.PERCENT: "%"}.get(rule.statistic, entry.unit)
    return f"{entry.name} ({gettext(entry.meaning)})", unit


def _number(value: float, unit: str) -> str:
    return f"{number_format(f'{value:.10g}')} {unit}".strip()
