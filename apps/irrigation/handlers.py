"""Notes what must be worked out again. The tick in `updating.py` does it."""

from apps.commands.events import Failed
from apps.commands.models import START, STOP, Status
from apps.core.publishing import subscribe, subscribe_in_transaction
from apps.devices import events as devices
from apps.irrigation import backlog, causes
from apps.irrigation.models import RunInputFailure
from apps.telemetry.events import ReadingsChanged
from apps.telemetry.motor import RUNNING


@subscribe_in_transaction(ReadingsChanged)
def on_readings_changed(events: list[ReadingsChanged]) -> None:
    backlog.add([each for event in events for each in event.ranges])


@subscribe(
    Failed, queue="window", only_if=lambda event: event.command in (START, STOP) and event.status == Status.NACKED
)
def on_command_refused(event: Failed) -> None:
    """Until the device refused it, the command counted as the possible cause of what the pump did."""
    backlog.add([(event.device_id, event.produced_at - causes.LONGEST_DELAY, event.produced_at)])


@subscribe_in_transaction(devices.TimeZoneChanged)
def on_time_zone_changed(events: list[devices.TimeZoneChanged]) -> None:
    backlog.add_history(event.device_id for event in events)


@subscribe_in_transaction(devices.FailedInputsChanged)
def on_failed_inputs_changed(events: list[devices.FailedInputsChanged]) -> None:
    for event in events:
        if RUNNING in event.new and RUNNING not in event.old:
            RunInputFailure.objects.create(device_id=event.device_id, start_time=event.produced_at)
        elif RUNNING in event.old and RUNNING not in event.new:
            RunInputFailure.objects.filter(device=event.device_id, end_time=None).update(end_time=event.produced_at)


@subscribe_in_transaction(devices.NameplateChanged)
def on_nameplate_changed(events: list[devices.NameplateChanged]) -> None:
    backlog.add_history(event.device_id for event in events)


@subscribe_in_transaction(devices.OwnershipCorrected)
def on_ownership_corrected(events: list[devices.OwnershipCorrected]) -> None:
    for event in events:
        backlog.add_history([event.device_id], *sorted([event.old, event.new]))


@subscribe_in_transaction(devices.PlacementCorrected)
def on_placement_corrected(events: list[devices.PlacementCorrected]) -> None:
    for event in events:
        backlog.add_history([event.device_id], *sorted([event.old, event.new]))


@subscribe_in_transaction(devices.Placed)
def on_placed(events: list[devices.Placed]) -> None:
    for event in events:
        backlog.add_history([event.device_id], event.since)


@subscribe_in_transaction(devices.Replaced)
def on_replaced(events: list[devices.Replaced]) -> None:
    for event in events:
        backlog.add([(each, event.produced_at, event.produced_at) for each in (event.device_id, event.new)])
