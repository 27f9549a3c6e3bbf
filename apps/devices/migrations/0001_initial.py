import django.contrib.postgres.fields
import django.core.validators
import django.db.models.deletion
import django.db.models.functions.datetime
from django.conf import settings
from django.db import migrations, models

import apps.core.validators
import apps.devices.models.device


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("accounts", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Country",
            fields=[
                (
                    "create_time",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now(), editable=False),
                ),
                (
                    "update_time",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now(), editable=False),
                ),
                ("name", models.CharField(max_length=60)),
                (
                    "code",
                    models.CharField(
                        help_text="ISO 3166, such as TR.", max_length=2, primary_key=True, serialize=False
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "countries",
                "db_table": "countries",
            },
        ),
        migrations.CreateModel(
            name="Device",
            fields=[
                (
                    "create_time",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now(), editable=False),
                ),
                (
                    "update_time",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now(), editable=False),
                ),
                (
                    "device_id",
                    models.CharField(
                        db_collation="C",
                        max_length=21,
                        primary_key=True,
                        serialize=False,
                        validators=[apps.devices.models.device.validate_serial],
                    ),
                ),
                ("name", models.CharField(blank=True, max_length=100)),
                (
                    "time_zone",
                    models.CharField(
                        default=apps.devices.models.device.default_time_zone,
                        max_length=64,
                        validators=[apps.devices.models.device.validate_time_zone],
                    ),
                ),
                (
                    "ct_ratio",
                    models.FloatField(
                        blank=True,
                        help_text="Multiplies current, power and energy. Empty is 1.",
                        null=True,
                        validators=[apps.devices.models.device.validate_ct_ratio],
                        verbose_name="CT ratio",
                    ),
                ),
                (
                    "energy_mode",
                    models.CharField(
                        choices=[
                            ("interval", "Interval: energy since the last packet"),
                            ("counter", "Counter: a running total"),
                        ],
                        default="interval",
                        max_length=8,
                    ),
                ),
                (
                    "rest_sec",
                    models.PositiveIntegerField(
                        db_default=300, default=300, help_text="How long a stopped pump rests."
                    ),
                ),
                (
                    "rules_may_start",
                    models.BooleanField(db_default=False, default=False, help_text="Let a rule start this pump."),
                ),
                (
                    "notify_offline",
                    models.BooleanField(
                        db_default=False,
                        default=False,
                        help_text="Tell the owner when its connection is lost, and when it is back.",
                    ),
                ),
                (
                    "owned_since",
                    models.DateTimeField(editable=False, help_text="Its users see nothing from before.", null=True),
                ),
                ("is_simulated", models.BooleanField(db_default=False, default=False, editable=False)),
                ("is_active", models.BooleanField(default=True, help_text="An inactive device's packets are refused.")),
                (
                    "project",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="devices",
                        to="accounts.project",
                    ),
                ),
            ],
            options={
                "db_table": "devices",
                "ordering": ["device_id"],
            },
        ),
        migrations.CreateModel(
            name="EquipmentType",
            fields=[
                (
                    "create_time",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now(), editable=False),
                ),
                (
                    "update_time",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now(), editable=False),
                ),
                ("name", models.SlugField(max_length=40, primary_key=True, serialize=False)),
                (
                    "nameplate_fields",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.SlugField(max_length=40), blank=True, default=list, size=None
                    ),
                ),
            ],
            options={
                "db_table": "equipment_types",
            },
        ),
        migrations.CreateModel(
            name="Firmware",
            fields=[
                (
                    "create_time",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now(), editable=False),
                ),
                ("version", models.CharField(max_length=32, primary_key=True, serialize=False)),
            ],
            options={
                "db_table": "firmwares",
            },
        ),
        migrations.CreateModel(
            name="Modem",
            fields=[
                (
                    "create_time",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now(), editable=False),
                ),
                (
                    "update_time",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now(), editable=False),
                ),
                ("imei", models.CharField(max_length=32, primary_key=True, serialize=False, verbose_name="IMEI")),
                ("firmware", models.CharField(max_length=32, null=True)),
            ],
            options={
                "db_table": "modems",
            },
        ),
        migrations.CreateModel(
            name="Sim",
            fields=[
                (
                    "create_time",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now(), editable=False),
                ),
                (
                    "update_time",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now(), editable=False),
                ),
                (
                    "iccid",
                    models.CharField(
                        max_length=32,
                        primary_key=True,
                        serialize=False,
                        validators=[
                            django.core.validators.RegexValidator("^[0-9]{10,22}\\Z", "An ICCID is 10 to 22 digits.")
                        ],
                        verbose_name="ICCID",
                    ),
                ),
                (
                    "static_ip",
                    models.GenericIPAddressField(
                        blank=True,
                        help_text="In a device network, this SIM's packets must come from here.",
                        null=True,
                        unique=True,
                        unpack_ipv4=True,
                        verbose_name="static address",
                    ),
                ),
                (
                    "status",
                    models.CharField(
                        choices=[("active", "Active"), ("suspended", "Suspended"), ("retired", "Retired")],
                        default="active",
                        help_text="An active one with a static address is pinged.",
                        max_length=9,
                    ),
                ),
            ],
            options={
                "verbose_name": "SIM",
                "db_table": "sims",
            },
        ),
        migrations.CreateModel(
            name="DeviceContact",
            fields=[
                (
                    "create_time",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now(), editable=False),
                ),
                (
                    "update_time",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now(), editable=False),
                ),
                (
                    "device",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="contact",
                        serialize=False,
                        to="devices.device",
                    ),
                ),
                ("last_seen", models.DateTimeField()),
                ("address", models.GenericIPAddressField(null=True)),
            ],
            options={
                "db_table": "device_contacts",
            },
        ),
        migrations.CreateModel(
            name="InventoryReport",
            fields=[
                (
                    "create_time",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now(), editable=False),
                ),
                (
                    "update_time",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now(), editable=False),
                ),
                (
                    "device",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="devices.device",
                    ),
                ),
                ("modem_time", models.DateTimeField(null=True)),
                ("sim_time", models.DateTimeField(null=True)),
                ("firmware_time", models.DateTimeField(null=True)),
            ],
            options={
                "db_table": "inventory_reports",
            },
        ),
        migrations.CreateModel(
            name="AddressUse",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "address", "device_id", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("address", models.GenericIPAddressField()),
                ("last_seen", models.DateTimeField()),
                (
                    "device",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="devices.device",
                    ),
                ),
            ],
            options={
                "db_table": "address_uses",
            },
        ),
        migrations.CreateModel(
            name="DeviceToken",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "create_time",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now(), editable=False),
                ),
                (
                    "update_time",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now(), editable=False),
                ),
                ("digest", models.CharField(max_length=64, unique=True)),
                ("expire_time", models.DateTimeField(null=True)),
                (
                    "device",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="tokens", to="devices.device"
                    ),
                ),
            ],
            options={
                "db_table": "device_tokens",
            },
        ),
        migrations.CreateModel(
            name="Invitation",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "create_time",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now(), editable=False),
                ),
                (
                    "update_time",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now(), editable=False),
                ),
                ("email", models.EmailField(max_length=254)),
                (
                    "role",
                    models.CharField(
                        choices=[("owner", "Owner"), ("operator", "Operator"), ("viewer", "Viewer")], max_length=8
                    ),
                ),
                ("expire_time", models.DateTimeField()),
                (
                    "device",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="invitations", to="devices.device"
                    ),
                ),
                (
                    "invited_by",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to=settings.AUTH_USER_MODEL
                    ),
                ),
            ],
            options={
                "db_table": "invitations",
            },
        ),
        migrations.CreateModel(
            name="Manufacturer",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "create_time",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now(), editable=False),
                ),
                (
                    "update_time",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now(), editable=False),
                ),
                ("name", models.CharField(max_length=60)),
            ],
            options={
                "db_table": "manufacturers",
                "constraints": [models.UniqueConstraint(fields=("name",), name="one_manufacturer_a_name")],
            },
        ),
        migrations.CreateModel(
            name="ManufacturerModel",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "create_time",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now(), editable=False),
                ),
                (
                    "update_time",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now(), editable=False),
                ),
                ("name", models.CharField(max_length=60)),
                (
                    "specs",
                    models.JSONField(blank=True, default=dict, help_text="Nameplate values that all of them share."),
                ),
                (
                    "equipment_type",
                    models.ForeignKey(
                        blank=True, null=True, on_delete=django.db.models.deletion.PROTECT, to="devices.equipmenttype"
                    ),
                ),
                (
                    "manufacturer",
                    models.ForeignKey(
                        blank=True, null=True, on_delete=django.db.models.deletion.PROTECT, to="devices.manufacturer"
                    ),
                ),
            ],
            options={
                "verbose_name": "model",
                "db_table": "manufacturer_models",
            },
        ),
        migrations.AddField(
            model_name="device",
            name="model",
            field=models.ForeignKey(
                blank=True,
                limit_choices_to={"equipment_type": None},
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                to="devices.manufacturermodel",
            ),
        ),
        migrations.CreateModel(
            name="MobileOperator",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "create_time",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now(), editable=False),
                ),
                (
                    "update_time",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now(), editable=False),
                ),
                ("name", models.CharField(max_length=60)),
                ("mcc", models.PositiveSmallIntegerField(verbose_name="MCC")),
                ("mnc", models.PositiveSmallIntegerField(verbose_name="MNC")),
            ],
            options={
                "db_table": "operators",
                "constraints": [models.UniqueConstraint(fields=("mcc", "mnc"), name="one_operator_a_code")],
            },
        ),
        migrations.CreateModel(
            name="ModemAssignment",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "create_time",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now(), editable=False),
                ),
                (
                    "update_time",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now(), editable=False),
                ),
                ("start_time", models.DateTimeField()),
                ("end_time", models.DateTimeField(null=True)),
                (
                    "device",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="%(class)ss", to="devices.device"
                    ),
                ),
                ("modem", models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, to="devices.modem")),
            ],
            options={
                "db_table": "modem_assignments",
            },
        ),
        migrations.CreateModel(
            name="Province",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "create_time",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now(), editable=False),
                ),
                (
                    "update_time",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now(), editable=False),
                ),
                ("name", models.CharField(max_length=60)),
                ("country", models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, to="devices.country")),
            ],
            options={
                "db_table": "provinces",
            },
        ),
        migrations.CreateModel(
            name="District",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "create_time",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now(), editable=False),
                ),
                (
                    "update_time",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now(), editable=False),
                ),
                ("name", models.CharField(max_length=60)),
                ("province", models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, to="devices.province")),
            ],
            options={
                "db_table": "districts",
            },
        ),
        migrations.CreateModel(
            name="SimAssignment",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "create_time",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now(), editable=False),
                ),
                (
                    "update_time",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now(), editable=False),
                ),
                ("start_time", models.DateTimeField()),
                ("end_time", models.DateTimeField(null=True)),
                (
                    "device",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="%(class)ss", to="devices.device"
                    ),
                ),
                (
                    "sim",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, to="devices.sim", verbose_name="SIM"
                    ),
                ),
            ],
            options={
                "verbose_name": "SIM assignment",
                "db_table": "sim_assignments",
            },
        ),
        migrations.CreateModel(
            name="Site",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "create_time",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now(), editable=False),
                ),
                (
                    "update_time",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now(), editable=False),
                ),
                ("name", models.CharField(max_length=100)),
                ("address", models.CharField(blank=True, max_length=300)),
                (
                    "latitude",
                    models.FloatField(
                        blank=True,
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(-90),
                            django.core.validators.MaxValueValidator(90),
                            apps.core.validators.finite,
                        ],
                    ),
                ),
                (
                    "longitude",
                    models.FloatField(
                        blank=True,
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(-180),
                            django.core.validators.MaxValueValidator(180),
                            apps.core.validators.finite,
                        ],
                    ),
                ),
                (
                    "district",
                    models.ForeignKey(
                        blank=True, null=True, on_delete=django.db.models.deletion.PROTECT, to="devices.district"
                    ),
                ),
                (
                    "owner",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="sites", to=settings.AUTH_USER_MODEL
                    ),
                ),
                (
                    "province",
                    models.ForeignKey(
                        blank=True, null=True, on_delete=django.db.models.deletion.PROTECT, to="devices.province"
                    ),
                ),
            ],
            options={
                "db_table": "sites",
            },
        ),
        migrations.CreateModel(
            name="Placement",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "create_time",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now(), editable=False),
                ),
                (
                    "update_time",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now(), editable=False),
                ),
                ("start_time", models.DateTimeField()),
                ("end_time", models.DateTimeField(null=True)),
                (
                    "time_zone",
                    models.CharField(
                        blank=True, editable=False, help_text="The device's, when it left.", max_length=64
                    ),
                ),
                (
                    "device",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="placements", to="devices.device"
                    ),
                ),
                (
                    "site",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="placements", to="devices.site"
                    ),
                ),
            ],
            options={
                "db_table": "placements",
                "ordering": ["start_time", "id"],
            },
        ),
        migrations.CreateModel(
            name="Equipment",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "create_time",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now(), editable=False),
                ),
                (
                    "update_time",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now(), editable=False),
                ),
                ("name", models.CharField(blank=True, max_length=100)),
                (
                    "nameplate",
                    models.JSONField(
                        blank=True, default=dict, help_text="Its values; any left out come from its model."
                    ),
                ),
                (
                    "device",
                    models.ForeignKey(
                        blank=True,
                        help_text="The device that measures it.",
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="equipment",
                        to="devices.device",
                    ),
                ),
                ("type", models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, to="devices.equipmenttype")),
                (
                    "model",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        to="devices.manufacturermodel",
                    ),
                ),
                (
                    "site",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="equipment", to="devices.site"
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "equipment",
                "db_table": "equipment",
            },
        ),
        migrations.CreateModel(
            name="Authority",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "create_time",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now(), editable=False),
                ),
                (
                    "update_time",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now(), editable=False),
                ),
                (
                    "role",
                    models.CharField(
                        choices=[("owner", "Owner"), ("operator", "Operator"), ("viewer", "Viewer")], max_length=8
                    ),
                ),
                (
                    "email",
                    models.EmailField(
                        blank=True, editable=False, help_text="Where its invitation went.", max_length=254
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="authorities",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "device",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="authorities", to="devices.device"
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "authorities",
                "db_table": "authorities",
                "constraints": [
                    models.UniqueConstraint(fields=("device", "user"), name="one_authority_a_device_and_user"),
                    models.UniqueConstraint(
                        condition=models.Q(("role", "owner")),
                        fields=("device",),
                        name="one_owner_a_device",
                        violation_error_message="This device already has an owner.",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="FirmwareAssignment",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "create_time",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now(), editable=False),
                ),
                (
                    "update_time",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now(), editable=False),
                ),
                ("start_time", models.DateTimeField()),
                ("end_time", models.DateTimeField(null=True)),
                (
                    "device",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="%(class)ss", to="devices.device"
                    ),
                ),
                ("firmware", models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, to="devices.firmware")),
            ],
            options={
                "db_table": "firmware_assignments",
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("end_time", None)),
                        fields=("device",),
                        name="firmware_assignments_open_device",
                    )
                ],
            },
        ),
        migrations.AddConstraint(
            model_name="manufacturermodel",
            constraint=models.UniqueConstraint(
                fields=("manufacturer", "name"), name="one_model_a_name", nulls_distinct=False
            ),
        ),
        migrations.AddIndex(
            model_name="device",
            index=models.Index(
                condition=models.Q(("is_simulated", True)), fields=["device_id"], name="devices_simulated"
            ),
        ),
        migrations.AddConstraint(
            model_name="modemassignment",
            constraint=models.UniqueConstraint(
                condition=models.Q(("end_time", None)), fields=("device",), name="modem_assignments_open_device"
            ),
        ),
        migrations.AddConstraint(
            model_name="modemassignment",
            constraint=models.UniqueConstraint(
                condition=models.Q(("end_time", None)), fields=("modem",), name="modem_assignments_open_modem"
            ),
        ),
        migrations.AddConstraint(
            model_name="province",
            constraint=models.UniqueConstraint(fields=("country", "name"), name="one_province_a_name"),
        ),
        migrations.AddConstraint(
            model_name="district",
            constraint=models.UniqueConstraint(fields=("province", "name"), name="one_district_a_name"),
        ),
        migrations.AddConstraint(
            model_name="simassignment",
            constraint=models.UniqueConstraint(
                condition=models.Q(("end_time", None)), fields=("device",), name="sim_assignments_open_device"
            ),
        ),
        migrations.AddConstraint(
            model_name="simassignment",
            constraint=models.UniqueConstraint(
                condition=models.Q(("end_time", None)), fields=("sim",), name="sim_assignments_open_sim"
            ),
        ),
        migrations.AddConstraint(
            model_name="placement",
            constraint=models.UniqueConstraint(
                condition=models.Q(("end_time", None)), fields=("device",), name="one_place"
            ),
        ),
        migrations.AddConstraint(
            model_name="equipment",
            constraint=models.UniqueConstraint(fields=("device", "type"), name="one_of_a_type_a_device"),
        ),
    ]
