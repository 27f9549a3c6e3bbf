import pytest
from django.db import transaction

from apps.core import locks
from apps.core.locks import Lock
from apps.devices.models import Device


@pytest.mark.parametrize(
    "take",
    [
        lambda: locks.hold(Lock.INVENTORY),
        lambda: locks.hold_rows(Lock.DEVICE, Device.objects.all()),
        lambda: locks.try_devices(["A"]),
    ],
)
def test_a_lock_cannot_be_taken_outside_a_transaction(take):
    with pytest.raises(transaction.TransactionManagementError):
        take()


def test_every_test_notices_locks_that_are_taken_out_of_order(db, lock_violations):
    with transaction.atomic():
        locks.hold(Lock.RECIPIENT, [1])
    with transaction.atomic():
        locks.hold(Lock.INVENTORY)
        locks.hold(Lock.RECIPIENT, [1])
        locks.hold(Lock.INVENTORY)  # it has this one already
    assert not lock_violations

    with transaction.atomic():
        locks.hold(Lock.RECIPIENT, [1])
        locks.hold(Lock.INVENTORY)
    assert lock_violations.pop().startswith("INVENTORY after RECIPIENT")
