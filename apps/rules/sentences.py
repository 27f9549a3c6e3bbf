"""A rule group in words, for the admin."""

from django.utils.formats import number_format
from django.utils.translation import gettext

from apps.rules import transitions
from apps.rules.models import Rule, RuleGroup


def of_group(group: RuleGroup) -> str:
    separator = gettext(", and ") if group.match_type == RuleGroup.Match.ALL else gettext(", or ")
    sentence = gettext("Unless {}.") if group.match_type == RuleGroup.Match.NOT else gettext("When {}.")
    return sentence.format(separator.join(map(of_rule, group.rules.all())))


def of_rule(rule: Rule) -> str:
    subject = {
        transitions.BIT: gettext("bit {bit} of {variable}"),
        transitions.STATISTIC: gettext("the {period} {statistic} of {variable}"),
        transitions.SILENCE: gettext("the silence, in seconds,"),
        transitions.DECLINE: gettext("the rise in energy for a m³, in percent,"),
    }.get(rule.kind, "{variable}")
    named = subject.format(bit=rule.bit, variable=rule.variable, period=rule.period, statistic=gettext(rule.statistic))
    comparison = {
        ">": gettext("{subject} is above {limit}"),
        ">=": gettext("{subject} is at least {limit}"),
        "<": gettext("{subject} is below {limit}"),
        "<=": gettext("{subject} is at most {limit}"),
        "==": gettext("{subject} is {limit}"),
        "!=": gettext("{subject} is not {limit}"),
    }[rule.operator].format(subject=named, limit=_number(rule.threshold))
    if rule.duration_sec:
        comparison = gettext("{rule} for {seconds} s").format(rule=comparison, seconds=rule.duration_sec)
    if rule.waits_for_start:
        comparison = gettext("{} once the pump has started").format(comparison)
    if rule.reset_threshold is not None:
        comparison = gettext("{rule} (ending at {limit})").format(rule=comparison, limit=_number(rule.reset_threshold))
    return comparison


def _number(value: float) -> str:
    return number_format(f"{value:.10g}")
