from django.conf import settings
from django.db import models
from django.utils.translation import gettext_lazy as _

from apps.accounts.models import Membership, Project
from apps.core.models import Updated
from apps.devices.models.device import Device, device_reference


class DeviceToken(Updated):
    """A device's credential. Only its SHA-256 is kept."""

    device = models.ForeignKey(Device, models.CASCADE, related_name="tokens")
    digest = models.CharField(max_length=64, unique=True)
    expire_time = models.DateTimeField(null=True)

    class Meta:
        db_table = "device_tokens"


class DeviceContact(Updated):
    """When a device last sent a packet, duplicates included, and from which address."""

    device = models.OneToOneField(Device, models.CASCADE, primary_key=True, related_name="contact")
    last_seen = models.DateTimeField()
    address = models.GenericIPAddressField(null=True)

    class Meta:
        db_table = "device_contacts"


class AddressUse(models.Model):
    """When a device last sent from an address. It shows whose pump a call to that address would reach."""

    pk = models.CompositePrimaryKey("address", "device_id")
    address = models.GenericIPAddressField()
    device = device_reference()
    last_seen = models.DateTimeField()

    class Meta:
        db_table = "address_uses"


class Authority(Updated):
    """A person's role on a device."""

    class Role(models.TextChoices):
        OWNER = "owner", _("Owner")
        OPERATOR = "operator", _("Operator")
        VIEWER = "viewer", _("Viewer")

    device = models.ForeignKey(Device, models.CASCADE, verbose_name=_("device"), related_name="authorities")
    user = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.CASCADE, verbose_name=_("user"), related_name="authorities"
    )
    role = models.CharField(_("role"), max_length=8, choices=Role)
    email = models.EmailField(_("email"), blank=True, editable=False, help_text=_("Where its invitation went."))
    is_accepted = models.BooleanField(
        default=True,
        db_default=True,
        editable=False,
        help_text="False if a stranger gave it by id, until its holder accepts it. Until then their name is hidden.",
    )

    class Meta:
        db_table = "authorities"
        verbose_name = _("authority")
        verbose_name_plural = _("authorities")
        constraints = [
            models.UniqueConstraint(fields=["device", "user"], name="one_authority_a_device_and_user"),
            models.UniqueConstraint(
                fields=["device"],
                condition=models.Q(role="owner"),
                name="one_owner_a_device",
                violation_error_message=_("This device already has an owner."),
            ),
        ]

    def __str__(self) -> str:
        return f"{self.user}, {self.device_id}: {self.get_role_display()}"


class Invitation(Updated):
    """An offer of a role on a device or in a project. Accepting the role of owner is a transfer or an installation."""

    device = models.ForeignKey(Device, models.CASCADE, verbose_name=_("device"), null=True, related_name="invitations")
    project = models.ForeignKey(
        Project, models.CASCADE, verbose_name=_("project"), null=True, related_name="invitations"
    )
    email = models.EmailField(_("email"), blank=True)
    phone = models.CharField(_("phone"), max_length=16, blank=True, db_index=True)
    role = models.CharField(_("role"), max_length=8, choices=dict(Membership.Role.choices + Authority.Role.choices))
    invited_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.CASCADE, verbose_name=_("invited by"), related_name="+"
    )
    is_sent = models.BooleanField(
        _("sent by Qapu"), db_default=True, help_text=_("If not, its sender has to pass the code on.")
    )
    installed_since = models.DateTimeField(
        _("installed since"), null=True, help_text=_("Set if staff have installed the device for this number.")
    )
    expire_time = models.DateTimeField(_("expire time"))

    class Meta:
        db_table = "invitations"
        verbose_name = _("invitation")
        verbose_name_plural = _("invitations")
        constraints = [
            models.CheckConstraint(
                condition=models.Q(device=None) ^ models.Q(project=None), name="invitation_to_device_or_project"
            )
        ]

    def __str__(self) -> str:
        return f"{self.email or self.phone}, {self.device_id or self.project}: {self.get_role_display()}"

    @property
    def subject(self) -> str:
        return str(self.device or self.project)


class Ownership(Updated):
    """The time that a device was one person's. The current one has no end, and begins at the device's `owned_since`."""

    device = models.ForeignKey(Device, models.CASCADE, verbose_name=_("device"), related_name="ownerships")
    owner = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, verbose_name=_("owner"), null=True, related_name="ownerships"
    )
    start_time = models.DateTimeField(_("start time"))
    end_time = models.DateTimeField(_("end time"), null=True)

    class Meta:
        db_table = "ownerships"
        verbose_name = _("ownership")
        verbose_name_plural = _("ownerships")
        ordering = ["id"]
        constraints = [
            models.UniqueConstraint(fields=["device"], condition=models.Q(end_time=None), name="one_open_ownership")
        ]

    def __str__(self) -> str:
        return _("{device} of {owner}").format(device=self.device_id, owner=self.owner)
