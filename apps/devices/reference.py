from apps.devices.models import ManufacturerModel


def add() -> None:
    rows = [ManufacturerModel(name=name) for name in ("PowerStat", "WeatherStat")]
    ManufacturerModel.objects.bulk_create(rows, ignore_conflicts=True)
