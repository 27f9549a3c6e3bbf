"""The checks that can refuse a command. They run when it is requested, and again when it is sent."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from itertools import takewhile
from zoneinfo import ZoneInfo

from django.utils.translation import gettext as _

from apps.accounts.models import SYSTEM_ID
from apps.commands.control.state import MAX_REPORT_AGE
from apps.commands.controller import Controller
from apps.commands.models import BURN, DOWNLOAD, START, STOP, Command, CommandCode, CommandType, Reason, Source
from apps.core.envelope import Fault
from apps.devices import access, inventory
from apps.devices.models import Input
from apps.rules import bindings, protections
from apps.rules.transitions import Group
from apps.telemetry.motor import PHASE_BITS


class Refused(Fault):
    """The message is in the active language, which in a worker is English. `detail` is its second sentence."""

    def __init__(self, reason: Reason, detail: str = "", **details: object) -> None:
        super().__init__(reason.value, f"{reason.label} {detail}".strip(), details=details)
        self.reason, self.detail = reason, detail


class CodeBook:
    """The command dictionary, with each command's codes in other firmware versions."""

    def __init__(self) -> None:
        self.kinds = CommandType.objects.in_bulk()
        self.overrides = list(CommandCode.objects.all())

    def code_of(self, command: Command) -> int:
        overrides = [each for each in self.overrides if each.command_id == command.command_id]
        version = inventory.firmware_of(command.device_id) if overrides else None
        matching = [each for each in overrides if version and version.startswith(each.firmware_prefix)]
        best = max(matching, key=lambda each: len(each.firmware_prefix), default=self.kinds[command.command_id])
        if best.code is None:
            raise Refused(Reason.UNSUPPORTED)
        return best.code


def check_rights(command: Command, kind: CommandType) -> None:
    is_system = command.author_id == SYSTEM_ID
    if not is_system and not (access.may_command(command.author, command.device_id) or _is_members_right(command)):
        raise Refused(Reason.FORBIDDEN)
    if kind.is_system_only and not (is_system and command.source == Source.SYSTEM):
        raise Refused(Reason.SYSTEM_ONLY)
    if command.for_user_id and not access.irrigators_of(command.device_id).filter(pk=command.for_user_id).exists():
        raise Refused(Reason.NOT_A_MEMBER)


def _is_members_right(command: Command) -> bool:
    """A member may start an assigned pump for themself, and stop it whoever has it."""
    is_own_start = command.command_id == START and command.for_user_id == command.author_id
    return (is_own_start or command.command_id == STOP) and access.is_assigned(command.author, command.device_id)


def holders(pump: Controller, now: datetime, before: Command | None = None) -> set[int]:
    """Who has the pump, or waits for it with a start that is older than `before`."""
    starts = takewhile(lambda start: start is not before, pump.waiting(START))
    found: set[int | None] = {start.for_user_id or start.author_id for start in starts}
    run, stop = pump.state.run, pump.state.stop
    if run and not (run.stops_at and run.stops_at <= now and not run.cut_at):
        may_resume = run.may_resume and not run.is_resuming  # If it is, its start waits, or was refused.
        will_resume = run.cut_at and may_resume and pump.settings.resume_after_power_cut
        has_ended_as_planned = stop and stop.origin.author_id == SYSTEM_ID and not run.stops_at
        if will_resume or (pump.state.run_under_way(pump.settings) and not has_ended_as_planned):
            found.add(run.holder)
    if (calling := pump.in_flight) and calling.command_id == START:
        found.add(calling.for_user_id or calling.author_id)
    return {user_id for user_id in found if user_id is not None}


def check(command: Command, pump: Controller, now: datetime) -> None:
    """Raise `Refused` if the command may not be sent now. A pump's stop is never refused."""
    name, settings = command.command_id, pump.settings
    if name in (START, STOP) and pump.is_weather_station:
        raise Refused(Reason.NO_PUMP)
    if name != STOP and not settings.is_active:
        raise Refused(Reason.INACTIVE)
    if name in (BURN, DOWNLOAD):  # Some firmware versions flash as soon as they download.
        if problem := inventory.firmware_command_problem(command.device):
            raise Refused(Reason.UNSUPPORTED, problem)
        if not pump.state.is_off(settings, now) or pump.has_unprocessed_packets:
            raise Refused(Reason.PUMP_RUNNING, _("It must have reported that it is off."))
    if name != START:
        return
    if command.source == Source.RULE and not settings.rules_may_start:
        raise Refused(Reason.RULES_MAY_NOT_START)
    if pump.state.last_stop_request and pump.state.last_stop_request > command.wanted_time:
        raise Refused(Reason.OVERTAKEN)
    is_taken = command.for_user_id == command.author_id and holders(pump, now, command) - {command.author_id}
    if is_taken and not access.may_command(command.author, command.device_id):
        raise Refused(Reason.OTHERS_TURN)
    for refusal in start_blockers(pump, load_supply_groups([pump]), now):
        raise refusal


def load_supply_groups(pumps: Sequence[Controller]) -> Mapping[str, list[Group]]:
    """Load the current rule groups of the pumps whose newest packet triggered a supply protection."""
    faulty = [pump.device_id for pump in pumps if pump.state.supply and pump.state.supply.protections]
    return bindings.groups_of(faulty) if faulty else {}


def start_blockers(pump: Controller, groups: Mapping[str, list[Group]], now: datetime) -> Iterator[Refused]:
    """Yield each reason why nobody may start this pump now."""
    if not pump.settings.is_active:
        yield Refused(Reason.INACTIVE)
    if lockouts := pump.open_lockouts:
        if all(lockout.clears_itself for lockout in lockouts):
            detail = _("That ends once the supply has been good for {} s.").format(pump.settings.rest_sec)
        else:
            kinds = dict.fromkeys(str(lockout.get_kind_display()) for lockout in lockouts)
            detail = _("Clear its lock-out first: {}.").format(", ".join(kinds))
        listed = [{"id": each.pk, "kind": each.kind, "clears_itself": each.clears_itself} for each in lockouts]
        yield Refused(Reason.LOCKED_OUT, detail, lockouts=listed)
    yield from _supply_faults(pump, groups.get(pump.device_id, []), now)
    if rest_end := pump.state.rest_ends_at(pump.settings, now):
        local = rest_end.astimezone(ZoneInfo(pump.settings.time_zone))
        yield Refused(Reason.RESTING, _("Its rest ends at {}.").format(local.strftime("%H:%M:%S")), may_start_at=local)


def _supply_faults(pump: Controller, groups: list[Group], now: datetime) -> Iterator[Refused]:
    """Only the newest packet can refuse a start, and only while it is recent. Failed inputs refuse nothing."""
    supply, failed = pump.state.supply, pump.settings.failed_inputs
    if not supply or now - supply.made > MAX_REPORT_AGE:
        return
    values = {subject: value for finding in supply.protections for subject, value in finding.values.items()}
    assumed_present = {bit: 1 for name, bit in PHASE_BITS.items() if name in failed}
    supply_groups = [group for group in groups if group.is_protection and group.is_supply]
    if names := [group.name for group in supply_groups if protections.is_still_true(group, values, assumed_present)]:
        yield Refused(Reason.SUPPLY_FAULT, f"{', '.join(names)}.", protections=names)
    for reason, names in ((Reason.PHASE_MISSING, supply.missing_phases), (Reason.RELAY_TRIPPED, supply.tripped_relays)):
        if inputs := [name for name in names if name not in failed]:
            yield Refused(reason, ", ".join(str(Input(name).label) for name in inputs) + ".", inputs=inputs)
