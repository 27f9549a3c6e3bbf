"""Every language accepts these spellings. None has the month first, since 03/04 would then have two meanings."""

DOTTED_DATE = "%d.%m.%Y"
ISO_DATE = "%Y-%m-%d"
TIMES = ["%H:%M:%S", "%H:%M", "%H.%M", "%H.%M.%S"]


def with_times(dates: list[str]) -> list[str]:
    return [f"{date} {time}" for date in dates for time in TIMES]
