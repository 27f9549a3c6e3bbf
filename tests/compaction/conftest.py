from datetime import UTC, datetime, timedelta

import pytest

from tests.support.compacting import compact

MAY = datetime(2026, 5, 10, 9, tzinfo=UTC)


def in_may(step):
    return MAY + timedelta(minutes=10 * step)


@pytest.fixture
def old(device):
    """A device with twenty packets in May, which is due, and one of today."""
    device.upload([(in_may(n), {"VRMS": [230 + n / 10, 231, 229], "AE_TOT": 1, "ODD": -0.0}) for n in range(20)])
    device.send(VRMS=[240, 240, 240], AE_TOT=1)
    return device


@pytest.fixture
def compacted(old):
    compact()
    return old
