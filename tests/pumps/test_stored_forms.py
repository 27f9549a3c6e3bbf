"""What is stored does not depend on the names in the code, or on the language of a request."""

import msgspec
from django.utils import translation

from apps.automation import running
from apps.automation.models import Automation
from apps.commands.control.state import PumpState
from apps.commands.models import Reason
from apps.devices.models import Device
from apps.handovers import devices


def test_renamed_fields_of_a_pumps_state_keep_their_stored_keys():
    time = "2026-07-14T09:00:00Z"
    origin = {"author_id": 1, "source": "api", "trace_id": "trace"}
    stop = {"origin": origin, "since": time, "first_since": time, "told_undelivered": True, "told_not_followed": True}
    stored = {"stop": stop, "heard_at": time, "is_in_doubt": True}
    assert msgspec.to_builtins(msgspec.convert(stored, PumpState)).items() >= stored.items()


def test_the_errors_in_events_are_english_after_a_turkish_request(qapu, idle):
    idle.put_at_a_site()
    idle.schedule("start", kind="manual")
    idle.ask("start")
    idle.owner.call("post", f"{idle.path}/lockouts", {})
    with translation.override("tr"):
        assert Reason.LOCKED_OUT.label != "The pump is locked out."
        running.run_now(Automation.objects.get(), idle.owner.user)
        devices.move(Device.objects.get(), None)
    assert qapu.events("automation.job.failed")[0]["error"]["message"] == "The pump is locked out."
    assert qapu.events("device.command.failed")[0]["error"]["message"] == "Qapu took it back."
