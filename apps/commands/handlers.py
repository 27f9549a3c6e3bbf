from apps.commands import lockouts
from apps.commands.models import Lockout
from apps.core.publishing import subscribe
from apps.devices.events import FirmwareChanged


@subscribe(FirmwareChanged, queue="action")
def on_firmware_changed(event: FirmwareChanged) -> None:
    """A new version that was reported after a burn began shows that the burn is over."""
    burns = lockouts.open_for_device(event.device_id).filter(kind=Lockout.Kind.BURN)
    if burns.filter(create_time__lte=event.cause.context.stream_time).exists():
        lockouts.clear_kind([event.device_id], Lockout.Kind.BURN)
