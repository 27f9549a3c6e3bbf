"""Runs the rules on packets and on silences. Their findings go to pump control, and their triggers to the steps."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from datetime import datetime, timedelta

from django.db import transaction
from msgspec.structs import replace

from apps.actions import triggers
from apps.blocks.content import Damaged
from apps.blocks.events import report
from apps.commands import pumps
from apps.commands.control import changes
from apps.commands.controller import Controller
from apps.core import ticks
from apps.core.envelope import Cause
from apps.devices import kinds, stations
from apps.devices.models import DeviceKind
from apps.rules import clocks, evaluation, silence
from apps.rules.engine import RuleCheck, RuleEngine
from apps.rules.evaluation import Observation
from apps.rules.protections import Finding
from apps.rules.timeliness import LIVE_SECONDS, Timing
from apps.telemetry import catalogue, motor

RUNNING_AND_PHASE_BITS = 0b1111  # of STATUS

Upload = tuple[str, datetime]  # a device, and when its packets arrived


def apply_packets(packets: Sequence[Observation], now: datetime, has_more: Callable[[Upload], bool]) -> None:
    """The rule stage's work. `has_more` says whether newer packets of an upload are still in the chain."""
    station_ids, successors = stations.lock_and_follow_swaps({packet.device_id for packet in packets})
    uploads = _by_upload(packets)
    clocks.read([packet for upload in uploads.values() for packet in upload], now)
    controllers = pumps.read(station_ids.keys() - successors.keys())
    for packet in packets:
        if packet.device_id in successors:  # it was on its way when its device was swapped, and is of the same motor
            packet.device_id = successors[packet.device_id]
            packet.cause = Cause(replace(packet.cause.context, device_id=packet.device_id), packet.cause.trace_id)
        elif (swapped_at := controllers[packet.device_id].state.swapped_at) and packet.received < swapped_at:
            packet.timing = Timing.OUT_OF_ORDER  # the new device may not have been at the motor yet

    _learn_kinds(packets, controllers)
    engine = RuleEngine.load(controllers)
    window_values = _look_up_windows(engine, packets)
    for key, upload in uploads.items():
        for packet in upload:
            pump = controllers[packet.device_id]
            _read_motor(packet, pump)
            findings = evaluation.evaluate(engine, packet, window_values, now)
            is_at_fault = bool(pump.state.faults) or any(finding.is_true for finding in findings)
            ends_upload = packet is upload[-1] and not (is_at_fault and has_more(key))
            seen = _for_control(packet, _if_pump(pump, findings), ends_upload=ends_upload)
            changes.observe(pump.state, seen, now)
            pump.call_now(now)  # the device has just reported, so a waiting command is likely to reach it
            pump.reconcile(now)  # this queues the stop, if one is due
    pumps.save(controllers.values(), now)
    triggers.queue_steps(engine.save())


def _look_up_windows(engine: RuleEngine, packets: Sequence[Observation]) -> evaluation.WindowValues:
    """A damaged block leaves its device's statistics unknown, and its other rules go on."""
    try:
        return evaluation.look_up_windows(engine, packets)
    except Damaged as damaged:
        if len({packet.device_id for packet in packets}) > 1:
            raise  # The batch is split by device.
        report(damaged)
        return defaultdict(lambda: None)


def _by_upload(packets: Sequence[Observation]) -> dict[Upload, list[Observation]]:
    """In their order of arrival. But an upload's recent packets go last, oldest first, so that no fault is missed."""
    uploads = defaultdict(list)
    for packet in packets:
        uploads[packet.device_id, packet.received].append(packet)
    for upload in uploads.values():
        upload.sort(key=lambda packet: max(packet.time, packet.received - timedelta(seconds=LIVE_SECONDS)))
    return uploads


def _learn_kinds(packets: Sequence[Observation], controllers: dict[str, Controller]) -> None:
    """Any sign of a motor makes a pump for good, as a pump that was taken for a weather station would get no stop."""
    learned = {}
    for packet in packets:
        settings = controllers[packet.device_id].settings
        if settings.kind == DeviceKind.PUMP:
            continue
        is_electrical = not catalogue.ELECTRICAL.isdisjoint(packet.values)
        if is_electrical or int(packet.values.get("STATUS", 0)) & RUNNING_AND_PHASE_BITS:
            learned[packet.device_id] = DeviceKind.PUMP
        elif not settings.kind and packet.values.keys() & catalogue.WEATHER_SENSORS:
            learned.setdefault(packet.device_id, DeviceKind.WEATHER_STATION)
    for device_id, kind in kinds.store_detected(learned).items():
        controllers[device_id].settings.kind = kind


def _read_motor(packet: Observation, pump: Controller) -> None:
    settings = pump.settings
    packet.motor = motor.read(packet.values, packet.unknown_bits, settings.rated_amps, settings.failed_inputs)
    if packet.timing is not Timing.OUT_OF_ORDER:
        packet.note_start(pump.state.starts, settings.start_sec)


def _if_pump(pump: Controller, findings: list[Finding]) -> list[Finding]:
    return [] if pump.settings.kind == DeviceKind.WEATHER_STATION else findings


def _for_control(packet: Observation, findings: list[Finding], *, ends_upload: bool) -> changes.Packet:
    return changes.Packet(
        packet.cause.trace_id,
        packet.made or packet.time,
        packet.received,
        packet.motor,
        findings,
        is_live=packet.timing is Timing.LIVE,
        is_in_order=packet.timing is not Timing.OUT_OF_ORDER,
        is_start=packet.is_start,
        ends_upload=ends_upload,
    )


def check_silence(now: datetime) -> None:
    listened_sec = (now - silence.listening_since(now)).total_seconds()
    skipped: set[str] = set()
    ticks.process_in_groups(
        "silence", silence.candidates(now), lambda group: skipped.update(_check_silence(group, now, listened_sec))
    )
    silence.note_skipped(skipped, now)


@transaction.atomic
def _check_silence(device_ids: Collection[str], now: datetime, listened_sec: float) -> set[str]:
    """Return the devices that were locked. They are left to the next check, so that they hold up no other."""
    # A packet that lands after `last_seen` is read reaches the rule stage after this lock, and resets the alarm.
    with pumps.locked(device_ids, skip_locked=True) as controllers:
        engine = RuleEngine.load(controllers)
        for device_id, pump in controllers.items():
            if pump.last_seen and pump.settings.is_active:
                check = RuleCheck(pump.cause(), device_id, now)
                findings = silence.evaluate_device(engine, check, pump.last_seen, listened_sec)
                changes.observe_silence(pump.state, _if_pump(pump, findings), check.cause.trace_id, now)
    triggers.queue_steps(engine.save())
    return set(device_ids) - controllers.keys()
