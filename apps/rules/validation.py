"""What the API and the admin both check before they save a group. A rule that can never fire protects nothing."""

from collections.abc import Collection

from django.core.exceptions import ValidationError
from django.utils.translation import gettext

from apps.devices import stations
from apps.devices.models import Device
from apps.rules import transitions
from apps.telemetry import catalogue, latest
from apps.telemetry.models import Variable


def check_binding(devices: Collection[Device], project: object, all_devices: bool) -> None:
    if not (devices or project or all_devices):
        message = gettext("Give the group some devices, a project, or all devices.")
        raise ValidationError({"devices": ValidationError(message, code="required")})
    stations.check_not_swapped([device.pk for device in devices])


def check_decline(kinds: Collection[str], match_type: str, *, has_commands: bool) -> None:
    """A pump's efficiency is judged hours after its packets, which is too late and too rough to switch it by."""
    if transitions.DECLINE not in kinds:
        return
    if len(kinds) > 1 or match_type == "not":
        message = gettext("A decline rule must be its group's only rule, and cannot be negated.")
        raise ValidationError(message, code="impossible_rule")
    if has_commands:
        message = gettext("A warning of falling efficiency cannot stop the pump or send another command.")
        raise ValidationError(message, code="not_applicable")


def check_variable(variable: str, devices: Collection[Device]) -> None:
    """The variable must be in the dictionary, or have come from one of the devices."""
    is_family = variable in catalogue.ARRAYS  # such as VRMS, which comes a phase at a time
    if not variable or (not is_family and Variable.objects.filter(name=variable).exists()):
        return
    if any(variable in values for values in latest.load([device.pk for device in devices]).values()):
        return
    if is_family:
        message = gettext("{variable} comes in parts; name one of {parts}.")
    else:
        message = gettext("{variable} is not in the variable dictionary, and none of these devices has sent it.")
    parts = ", ".join(catalogue.ARRAYS.get(variable, ()))
    raise ValidationError(message.format(variable=variable, parts=parts), code="unknown_variable")
