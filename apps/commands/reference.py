from apps.commands.models import CommandType


def add() -> None:
    rows = [
        CommandType(name="version", code=100, is_repeatable=True),
        CommandType(name="ping", code=101, is_repeatable=True),
        CommandType(name="start", code=256),
        CommandType(name="stop", code=257, is_repeatable=True),
        CommandType(name="report", code=262, is_repeatable=True),
        CommandType(name="download_firmware", code=901, parameters={"FW_ID": [1, 65535]}, is_system_only=True),
        CommandType(name="burn", code=950, is_system_only=True),
        CommandType(name="restart", code=999),
    ]
    CommandType.objects.bulk_create(rows, ignore_conflicts=True)
