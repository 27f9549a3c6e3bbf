from apps.core.models import Topic
from apps.core.publishing import Event

DeviceCreated = Event("device.inventory.created.v1", "stream", Topic.EVENT, "A device was registered or enrolled.")
DeviceUpdated = Event(
    "device.inventory.updated.v1", "stream", Topic.EVENT, "A packet changed a device's modem, SIM or firmware."
)
ModemCreated = Event("modem.inventory.created.v1", "stream", Topic.EVENT, "A packet named a new IMEI.")
SimCreated = Event("sim.inventory.created.v1", "stream", Topic.EVENT, "A packet named a new ICCID.")
ModemChanged = Event("device.modem.changed.v1", "stream", Topic.AUDIT, "A device has another modem than before.")
SimChanged = Event(
    "device.sim.changed.v1", "stream", Topic.AUDIT, "A device has another SIM than before, or another device's."
)
FirmwareRecorded = Event(
    "device.firmware.recorded.v1", "stream", Topic.EVENT, "A device reported its firmware for the first time."
)
FirmwareChanged = Event("device.firmware.changed.v1", "stream", Topic.AUDIT, "A device runs another firmware.")
TimeZoneChanged = Event(
    "device.time_zone.changed.v1", "devices", Topic.AUDIT, "A device's time zone changed; its windows are cut anew."
)
TokenIssued = Event("device.token.issued.v1", "devices", Topic.AUDIT, "A device's token was issued or rotated.")
TokenRevoked = Event("device.token.revoked.v1", "devices", Topic.AUDIT, "A device's tokens were revoked.")
Installed = Event("device.installed.v1", "devices", Topic.AUDIT, "A device got its first owner.")
Transferred = Event("device.transferred.v1", "devices", Topic.AUDIT, "A device passed to another owner, or to none.")
OwnershipCorrected = Event(
    "device.ownership.corrected.v1", "devices", Topic.AUDIT, "The date since which an owner has had a device was set."
)
PlacementCorrected = Event(
    "device.placement.corrected.v1", "devices", Topic.AUDIT, "The date since which a site has had a device was set."
)
Replaced = Event("device.replaced.v1", "devices", Topic.AUDIT, "A device was swapped for `data.new`.")
Invited = Event(
    "device.invitation.created.v1", "devices", Topic.AUDIT, "Someone was invited to share or take over a device."
)
Granted = Event("device.authority.granted.v1", "devices", Topic.AUDIT, "A user got a role on a device.")
