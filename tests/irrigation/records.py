from datetime import datetime

from tests.support.packets import NOW, minutes


def minute(text):
    return None if text is None else (datetime.fromisoformat(text) - NOW).total_seconds() / 60


def times(rows):
    """Each row's start and end, in minutes after NOW."""
    return [(minute(row["start"]), minute(row["end"])) for row in rows]


def irrigations(reader, path, **query):
    reader.update_irrigations()
    return reader.rows(f"{path}/irrigations", **query)


def upload(device, *packets):
    """Each packet is its minute, its STATUS, and perhaps more values."""
    device.upload([(minutes(at), {"STATUS": status, **dict(*more)}) for at, status, *more in packets])
