"""The model has a new name. Its table keeps the old one."""

from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("fota", "0003_labels")]

    operations = [migrations.RenameModel("Report", "FirmwareReport")]
