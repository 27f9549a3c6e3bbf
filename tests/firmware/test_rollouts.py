import hashlib
from datetime import timedelta

import pytest
from django.utils import timezone

from apps.devices.models import Device, ManufacturerModel
from apps.fota import updating
from apps.fota.models import Image, Target
from apps.fota.tasks import advance
from apps.ops.simulator import firmware
from tests.support.farm import upload_image
from tests.support.field import OFF, RUNS
from tests.support.packets import packet

OLD, NEW = "04.10.23", "05.00.00"


class Rollout:
    def __init__(self, field, count, status=OFF, version=OLD, **options):
        self.field, self.qapu = field, field.qapu
        self.pumps = [field.add_pump(status) for _ in range(count)]
        for pump in self.pumps:
            self.send_status(pump, "Update", version)
        self.md5 = upload_image(self.qapu, 7, NEW)["md5"]
        made = self.qapu.call("post", "/v1/rollouts", {"image": 7, "devices": [p.id for p in self.pumps], **options})
        self.path = f"/v1/rollouts/{made['id']}"
        self.tick()

    def tick(self, minutes=0):
        self.field.run(minutes, seconds=5)
        advance()
        advance()
        self.field.run()

    def send_status(self, pump, command, version=OLD, **payload):
        info = {"Command": command, "Firmware": version}
        self.qapu.accept(packet(pump.id, timezone.now(), info=info, **payload), address=pump.address)

    def download(self, *pumps, **report):
        for pump in pumps:
            self.send_status(
                pump, "FOTA_Download", **{"Firmware_ID": 7, "FOTA_Download_Status": 1, "MD5": self.md5.upper()} | report
            )
        self.tick()

    def restart(self, *pumps, version=NEW, command="Online"):
        for pump in pumps:
            self.send_status(pump, command, version, STATUS=OFF)
        self.tick()

    def states(self):
        return [row["state"] for row in self.qapu.rows(f"{self.path}/devices")][::-1]

    def detail(self):
        return self.qapu.rows(f"{self.path}/devices")[-1]["detail"]

    def status(self):
        return self.qapu.call("get", self.path)["status"]


def test_waves_grow_as_devices_confirm_and_a_burn_locks_the_pump_out_until_then(field):
    rollout = Rollout(field, 4, first_wave=1)
    first, second, *rest = rollout.pumps
    assert b'{"Event":901,"FW_ID":7}' in first.requests[0]
    rollout.download(first)
    assert first.received == ["download", "burn"]
    assert first.refusal("start") == "LOCKED_OUT"
    assert second.received == []
    rollout.restart(first)
    assert first.lockouts() == []
    assert rollout.states() == ["updated", "downloading", "waiting", "waiting"]
    for wave in ([second], rest):
        rollout.download(*wave)
        rollout.restart(*wave)
    assert rollout.states() == ["updated"] * 4
    assert rollout.status() == "finished"


def test_a_running_pump_is_never_burnt_and_is_no_failure(field):
    rollout = Rollout(field, 2)
    stops, runs = rollout.pumps
    for pump in rollout.pumps:
        pump.send_status(RUNS)
    rollout.download(stops, runs)
    assert stops.received == ["download"]
    stops.send_status(OFF, AT=1)
    rollout.tick()
    rollout.restart(stops)
    rollout.tick(minutes=120)
    assert rollout.states() == ["updated", "skipped"]
    assert runs.received == ["download"]
    assert rollout.status() == "finished"


def test_a_download_waits_until_the_pump_is_off_and_is_skipped_at_the_deadline(field):
    rollout = Rollout(field, 2, RUNS)
    runs, stops = rollout.pumps
    assert rollout.states() == ["waiting"] * 2
    assert rollout.detail() == "Its pump is not known to be off."
    stops.send_status(OFF)
    rollout.tick()
    rollout.download(stops)
    rollout.restart(stops)
    rollout.tick(minutes=120)
    assert rollout.states() == ["skipped", "updated"]
    assert runs.received == []
    assert rollout.status() == "finished"


@pytest.mark.parametrize(
    ("version", "status", "state"), [(OLD, RUNS, "waiting"), ("04.00.07", OFF, "skipped")], ids=["starts", "old"]
)
def test_a_download_is_checked_again_when_it_is_sent(field, version, status, state):
    rollout = Rollout(field, 1, RUNS)
    (pump,) = rollout.pumps
    pump.go_offline()
    pump.send_status(OFF)
    rollout.tick()
    assert rollout.states() == ["downloading"]
    rollout.send_status(pump, "Interrupt", version, STATUS=status)
    pump.listen()
    rollout.tick(minutes=1)
    assert rollout.states() == [state]
    assert pump.received == []


@pytest.mark.parametrize(
    ("version", "lowest", "cause"),
    [
        ("04.00.07", "", "flashes the device at once"),
        ("4.0.7.0", "", "flashes the device at once"),
        ("03.99.99", "", "flashes the device at once"),
        ("beta", "", "cannot be compared"),
        ("04.9.0", "04.10.00", "lowest version for updates is 04.10.00"),
        ("04.00.08", "", None),
        ("04.10", "04.10.00", None),
        ("1.2", "1.0", None),
    ],
)
def test_only_a_version_that_is_known_to_be_new_enough_gets_a_firmware_command(field, version, lowest, cause):
    rollout = Rollout(field, 1, RUNS)
    (pump,) = rollout.pumps
    ManufacturerModel.objects.update(lowest_firmware=lowest)
    Device.objects.update(model=ManufacturerModel.objects.get(name="PowerStat"))
    rollout.send_status(pump, "Interrupt", version, STATUS=OFF)
    rollout.tick()
    assert rollout.states() == (["skipped"] if cause else ["downloading"])
    assert pump.received == ([] if cause else ["download"])
    assert (cause or "") in rollout.detail()


def test_a_device_of_unknown_version_waits_until_it_reports_one(field):
    rollout = Rollout(field, 1, version=None)
    (pump,) = rollout.pumps
    assert pump.received == []
    assert rollout.detail() == "It has not reported its version."
    rollout.send_status(pump, "Online", STATUS=OFF)
    rollout.tick()
    assert pump.received == ["download"]


def test_a_new_images_id_fits_a_signed_16_bit_number_and_an_older_one_can_still_be_taken_back(qapu):
    with pytest.raises(AssertionError, match="32767"):
        upload_image(qapu, 32768)
    upload_image(qapu, 32767)
    Image.objects.update(id=40000)
    assert qapu.call("patch", "/v1/firmware-images/40000", {"is_released": False})["is_released"] is False


def test_a_pump_that_starts_while_its_burn_waits_is_not_burnt(field):
    rollout = Rollout(field, 1)
    (pump,) = rollout.pumps
    pump.go_offline()
    rollout.download(pump)
    pump.send_status(RUNS)
    pump.listen()
    rollout.tick(minutes=1)
    assert pump.received == ["download"]
    assert pump.lockouts() == []
    assert rollout.states() == ["downloaded"]


def test_a_burn_that_cannot_be_delivered_does_not_keep_the_pump_locked_out(field):
    rollout = Rollout(field, 1)
    rollout.pumps[0].go_offline()
    rollout.download(*rollout.pumps)
    rollout.tick(minutes=2)
    assert rollout.pumps[0].lockouts() == []
    assert rollout.states() == ["downloaded"]


@pytest.mark.parametrize(
    ("report", "cause"),
    [({"MD5": hashlib.md5(b"").hexdigest()}, "MD5"), ({"MD5": None}, "MD5"), ({"FOTA_Download_Status": 2}, "failed")],
)
def test_a_bad_download_is_never_burnt(field, report, cause):
    rollout = Rollout(field, 1)
    rollout.download(*rollout.pumps, **report)
    assert rollout.states() == ["failed"]
    assert rollout.pumps[0].received == ["download"]
    assert cause in rollout.detail()


@pytest.mark.parametrize(("command", "is_locked"), [("FOTA_Burn", True), ("Online", False)])
def test_a_device_that_has_flashed_but_reports_the_old_version_has_failed(field, command, is_locked):
    rollout = Rollout(field, 1)
    rollout.download(*rollout.pumps)
    rollout.restart(*rollout.pumps, version=OLD, command=command)
    assert rollout.states() == ["failed"]
    assert OLD in rollout.detail()
    assert bool(rollout.pumps[0].lockouts()) == is_locked


@pytest.mark.parametrize("silent_after", ["download", "burn"])
def test_a_device_that_stays_silent_fails_at_its_deadline_and_is_not_burnt_again(field, silent_after):
    rollout = Rollout(field, 1, deadline_sec=600)
    if silent_after == "burn":
        rollout.download(*rollout.pumps)
    rollout.tick(minutes=9)
    assert rollout.status() == "running"
    rollout.tick(minutes=1)
    assert rollout.states() == ["failed"]
    assert rollout.status() == "stopped"
    assert rollout.pumps[0].received.count(silent_after) == 1


def test_a_restart_counts_if_the_burn_was_sent_while_a_tick_was_looking_at_the_device(field):
    rollout = Rollout(field, 1)
    rollout.download(*rollout.pumps)
    target = Target.objects.select_related("command").get()
    target.command.sent_time = None  # That tick has read it before it was sent.
    rollout.send_status(rollout.pumps[0], "Online", OLD, STATUS=OFF)
    field.run(seconds=1)
    updating.advance(target, timezone.now())
    assert rollout.states() == ["failed"]


def test_three_of_the_first_ten_stop_a_rollout_with_a_limit_of_20_percent_and_two_do_not(field):
    rollout = Rollout(field, 12)
    rollout.download(*rollout.pumps[:2], MD5="0")
    assert rollout.status() == "running"
    rollout.send_status(rollout.pumps[2], "FOTA_Download", Firmware_ID=7, FOTA_Download_Status=0)
    rollout.download(*rollout.pumps[3:10])
    assert rollout.status() == "stopped"
    assert rollout.states() == ["failed"] * 3 + ["waiting"] * 9
    assert [pump.received for pump in rollout.pumps] == [["download"]] * 10 + [[]] * 2
    assert len(rollout.qapu.events("fota.rollout.stopped")) == 1
    rollout.qapu.call("post", f"{rollout.path}/resume")
    rollout.tick()
    assert rollout.states()[3:] == ["downloading"] * 9


def test_a_paused_rollout_sends_nothing_but_still_follows_a_burn(field):
    rollout = Rollout(field, 2)
    burning, other = rollout.pumps
    rollout.download(burning)
    rollout.qapu.call("post", f"{rollout.path}/pause")
    rollout.download(other)
    rollout.restart(burning)
    assert rollout.states() == ["updated", "waiting"]
    assert other.received == ["download"]
    assert rollout.qapu.api.post(f"{rollout.path}/pause").status_code == 409
    assert rollout.qapu.call("post", f"{rollout.path}/cancel")["counts"]["skipped"] == 1


def test_taking_the_image_back_pauses_its_rollout(field):
    rollout = Rollout(field, 1)
    rollout.qapu.call("patch", "/v1/firmware-images/7", {"is_released": False})
    rollout.download(*rollout.pumps)
    assert rollout.status() == "paused"
    assert rollout.pumps[0].received == ["download"]


def test_a_rollout_takes_only_devices_of_the_images_model_and_each_only_once(qapu):
    upload_image(qapu, 7)
    pump, station, _unknown = (qapu.add_device() for _ in range(3))
    for device, name in ((pump, "PowerStat"), (station, "WeatherStat")):
        Device.objects.filter(pk=device.id).update(model=ManufacturerModel.objects.get(name=name))
    assert "is a WeatherStat" in qapu.api.post("/v1/rollouts", {"image": 7, "devices": [station.id]}).text
    assert qapu.call("post", "/v1/rollouts", {"image": 7, "all_devices": True})["counts"]["waiting"] == 1
    assert "finish or cancel" in qapu.api.post("/v1/rollouts", {"image": 7, "devices": [pump.id]}).text


GOOD = firmware.image(NEW, size=100).decode()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (GOOD.replace(":10001000", ":10001100"), "line 2 has invalid checksum"),
        (GOOD[:100], "damaged"),
        (GOOD.removesuffix(":00000001FF\n"), "cut short"),
        (GOOD + GOOD, "after its end"),
        (":00000001FF\n", "no data"),
        ("\ufeff" + GOOD, "byte order mark"),
        (":" * 950_000, "at most"),
    ],
    ids=["checksum", "torn", "no end", "two", "empty", "bom", "large"],
)
def test_a_damaged_image_is_refused_with_its_cause(qapu, content, cause):
    with pytest.raises(AssertionError, match=cause):
        upload_image(qapu, 7, content=content)


def test_an_image_is_stored_byte_for_byte_and_never_replaced(qapu):
    content = GOOD.replace("\n", "\r\n").lower()
    assert upload_image(qapu, 7, content=content)["md5"] == hashlib.md5(content.encode()).hexdigest()
    with pytest.raises(AssertionError, match="already exists"):
        upload_image(qapu, 7)


@pytest.mark.parametrize("why", ["its packet is still in the chain", "its clock has gone back"])
def test_a_pump_that_has_said_that_it_runs_is_not_burnt_although(field, why):
    rollout = Rollout(field, 1)
    (pump,) = rollout.pumps
    pump.send_status(OFF, time=timezone.now() + timedelta(minutes=4))
    rollout.send_status(pump, "FOTA_Download", Firmware_ID=7, FOTA_Download_Status=1, MD5=rollout.md5)
    field.run(seconds=1)
    rollout.send_status(pump, "Interrupt", STATUS=RUNS)
    if "clock" in why:
        field.qapu.work()
    advance()
    advance()
    assert [name for name, _ in pump.statuses()] == ["download_firmware"]


def test_neither_a_pause_nor_skipped_devices_thin_out_a_waves_failures(field):
    rollout = Rollout(field, 10)
    rollout.download(*rollout.pumps[:1], MD5="0")
    rollout.qapu.call("post", f"{rollout.path}/pause")
    for pump in rollout.pumps[5:]:
        rollout.send_status(pump, "Timed", NEW)
    rollout.qapu.call("post", f"{rollout.path}/resume")
    rollout.tick()
    assert rollout.status() == "running"
    assert rollout.states().count("skipped") == 5
    rollout.download(rollout.pumps[1], MD5="0")
    assert rollout.status() == "stopped"


def test_the_md5_of_the_file_padded_to_a_multiple_of_nine_is_accepted(field):
    rollout = Rollout(field, 1)
    content = bytes(Image.objects.get().content)
    padded = content.ljust((len(content) // 9 + 1) * 9, b"\0")
    assert len(content) % 9
    rollout.download(*rollout.pumps, MD5=hashlib.md5(padded).hexdigest())
    assert rollout.pumps[0].received == ["download", "burn"]
