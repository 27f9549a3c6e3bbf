"""The whole command, in a process of its own, beside live packets and a reader."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.live import ago, wait_for
from tests.support.packets import new_id, packet

pytestmark = pytest.mark.slow
MONTH = datetime(2021, 3, 10, tzinfo=UTC)
PARTITIONS = "SELECT relname FROM pg_class WHERE relkind = 'r' AND relname ~ '_2021_03$'"


def compact(live):
    """Only this month is old enough, so that the other tests' rows stay as they are."""
    days = (datetime.now(UTC) - datetime(2021, 4, 15, tzinfo=UTC)).days
    environment = live.stack.environment | {"QAPU_COMPACT_AFTER_DAYS": str(days)}
    command = [sys.executable, "-m", "qapu_project.launcher", "compact"]
    return subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, check=True, timeout=600).stdout


def test_the_space_comes_back_once_no_reader_needs_it_and_every_packet_counts_once(live):
    device, stop = new_id(), threading.Event()
    old = [packet(device, MONTH + timedelta(minutes=10 * step), AE_TOT=1) for step in range(200)]
    live.upload(old)
    live.settle()

    def keep_sending():
        count = 0
        while not stop.wait(0.3):
            count += 1
            live.send(packet(device, ago(0), AT=count / 1000))
            live.send(old[count % 200])
            live.send(packet(device, MONTH + timedelta(seconds=count), AE_TOT=0.5))
            assert live.series(device, "AE_DELTA").count(1) == 200
        return count

    with ThreadPoolExecutor(1) as pool, live.connect() as reader, reader.transaction():
        reader.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        reader.execute("SELECT 1")  # It has its snapshot now, and no lock on any table.
        sending = pool.submit(keep_sending)
        try:
            assert "the next run finishes it" in compact(live)
        finally:
            stop.set()
        query = "SELECT sum(ae_delta) FROM synthesis_energy WHERE device_id = %s"
        assert reader.execute(query, [device]).fetchone() == (200,)
    live.settle()
    assert live.sql(PARTITIONS)

    wait_for(lambda: compact(live) and not live.sql(PARTITIONS), 120)
    assert sum(live.series(device, "AE_DELTA")) == 200 + sending.result() / 2
    assert len(live.series(device, "AT")) == sending.result()
    assert live.api(f"/v1/devices/{device}/ledger/verify")["valid"]
    assert not live.sql("SELECT FROM pg_index WHERE NOT indisvalid")
