"""Says in the active language why a start was skipped, or went ahead without the weather."""

from django.utils.formats import date_format, number_format
from django.utils.translation import gettext as _

from apps.automation import weather
from apps.automation.models import Automation, AutomationRun, Skip
from apps.automation.weather import Finding, Outcome


def of_run(automation: Automation, run: AutomationRun) -> str:
    if run.reason == Skip.PAUSED and automation.paused_until:
        text = _("The schedule “{name}” is paused until {date}, and does not start the pump before then.")
        return text.format(name=automation.name, date=date_format(automation.paused_until))
    if run.status == AutomationRun.Status.SKIPPED:
        text = _("The schedule “{name}” did not start the pump.")
        causes = [of_finding(finding) for finding in weather.met(run.weather)] or [str(Skip(run.reason).label)]
    else:
        text = _("The schedule “{name}” went ahead without knowing the weather.")
        causes = [of_finding(finding) for finding in weather.without_value(run.weather)]
    return " ".join([text.format(name=automation.name), *causes])


def of_finding(finding: Finding) -> str:
    subject = {
        "sum": _("The sum of {variable} over {hours} h"),
        "min": _("The lowest {variable} in {hours} h"),
        "max": _("The highest {variable} in {hours} h"),
        "last": _("The latest {variable} within {hours} h"),
    }[finding["statistic"]].format(variable=finding["variable"], hours=finding["hours"])
    if finding["value"] is None:
        return _("{subject} is not known. {cause}.").format(subject=subject, cause=Outcome(finding["outcome"]).label)
    return _("{subject} is {value}; the start is skipped if it is {operator} {limit}.").format(
        subject=subject,
        value=number_format(f"{round(finding['value'], 2):.10g}"),
        operator=finding["operator"],
        limit=number_format(f"{finding['threshold']:.10g}"),
    )
