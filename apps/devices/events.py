from datetime import datetime

from django.utils.translation import gettext_noop

from apps.core.models import Topic
from apps.core.publishing import Event


class DeviceCreated(Event, name="device.inventory.created.v1", service="stream", topic=Topic.EVENT):
    """A device was registered or enrolled."""

    enrolled: bool


class DeviceUpdated(Event, name="device.inventory.updated.v1", service="stream", topic=Topic.EVENT):
    """A packet changed a device's modem, SIM or firmware."""

    part: str
    old: str | None
    new: str | None


class ModemCreated(Event, name="modem.inventory.created.v1", service="stream", topic=Topic.EVENT):
    """A packet named a new IMEI."""


class SimCreated(Event, name="sim.inventory.created.v1", service="stream", topic=Topic.EVENT):
    """A packet named a new ICCID."""


class PartChanged(Event):
    old: str | None
    new: str | None
    taken_from: str | None  # the device that had the part before


class ModemChanged(PartChanged, name="device.modem.changed.v1", service="stream", topic=Topic.AUDIT):
    """A device has another modem than before."""


class SimChanged(PartChanged, name="device.sim.changed.v1", service="stream", topic=Topic.AUDIT):
    """A device has another SIM than before, or another device's."""


class FirmwareRecorded(PartChanged, name="device.firmware.recorded.v1", service="stream", topic=Topic.EVENT):
    """A device reported its firmware for the first time."""


class FirmwareChanged(PartChanged, name="device.firmware.changed.v1", service="stream", topic=Topic.AUDIT):
    """A device runs another firmware."""


class TimeZoneChanged(Event, name="device.time_zone.changed.v1", service="devices", topic=Topic.AUDIT):
    """A device's time zone changed; its windows are rebuilt."""

    old: str
    new: str


class FailedInputsChanged(Event, name="device.failed_inputs.changed.v1", service="devices", topic=Topic.AUDIT):
    """Staff have changed which of a device's inputs count as broken."""

    old: list[str]
    new: list[str]


class TokenIssued(Event, name="device.token.issued.v1", service="devices", topic=Topic.AUDIT):
    """A device's token was issued or rotated."""

    by: str
    rotated: bool


class TokenRevoked(Event, name="device.token.revoked.v1", service="devices", topic=Topic.AUDIT):
    """A device's tokens were revoked."""

    by: str


class Installed(Event, name="device.installed.v1", service="devices", topic=Topic.AUDIT):
    """A device got its first owner."""

    owner: int


class Transferred(Event, name="device.transferred.v1", service="devices", topic=Topic.AUDIT):
    """A device passed to another owner, or to none."""

    old: int | None
    new: int | None


class SiteProjectChanged(Event, name="site.project.changed.v1", service="devices", topic=Topic.AUDIT):
    """A site was put into a project, or taken out of one."""

    site: int
    old: int | None
    new: int | None


class Placed(Event, name="device.placed.v1", service="devices"):
    """A device was put at a site, as of `data.since`."""

    site: int
    since: datetime


class OwnershipCorrected(Event, name="device.ownership.corrected.v1", service="devices", topic=Topic.AUDIT):
    """The date since which an owner has had a device was set."""

    ownership: int
    old: datetime
    new: datetime


class PlacementCorrected(Event, name="device.placement.corrected.v1", service="devices", topic=Topic.AUDIT):
    """The date since which a site has had a device was set."""

    placement: int
    old: datetime
    new: datetime


class NameplateChanged(Event, name="device.nameplate.changed.v1", service="devices", topic=Topic.AUDIT):
    """A motor or pump was entered, corrected, replaced or deleted at a site that has had this device."""

    equipment: int


class Replaced(Event, name="device.replaced.v1", service="devices", topic=Topic.AUDIT):
    """A device was swapped for `data.new`."""

    new: str
    site: int
    owned_since: datetime | None


class Invited(Event, name="device.invitation.created.v1", service="devices", topic=Topic.AUDIT):
    """Someone was invited to share or take over a device, or to join a project."""

    invitation_id: int
    role: str
    by: int


class Granted(Event, name="device.authority.granted.v1", service="devices", topic=Topic.AUDIT):
    """A user got a role on a device."""

    user: int
    role: str


class ProtectionsPassed(Event, name="handover.passed.v1", service="devices", topic=Topic.EVENT):
    """Protections or stop schedules have passed to the device's owner."""

    names: list[str]


class OwnerDeleted(Event, name="handover.owner_deleted.v1", service="devices", topic=Topic.ALERTS):
    meaning = gettext_noop("A pump is being stopped, as its owner deleted their account.")
    operators: list[int]
