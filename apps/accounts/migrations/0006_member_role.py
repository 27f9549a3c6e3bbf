from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0005_login_names"),
    ]

    operations = [
        migrations.AlterField(
            model_name="membership",
            name="role",
            field=models.CharField(
                choices=[
                    ("admin", "Admin: an operator who also manages members and keys"),
                    ("operator", "Operator"),
                    ("viewer", "Viewer"),
                    ("member", "Member: uses only the pumps that are assigned to them"),
                ],
                max_length=8,
                verbose_name="role",
            ),
        ),
    ]
