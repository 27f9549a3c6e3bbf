import pytest

from apps.notifications.models import Message, PushToken
from tests.support.providers import Firebase

error = Firebase.error
LONG = "A long explanation. " * 100


def test_push_reaches_each_phone_once_and_forgets_one_that_is_gone(qapu, pump, firebase):
    for token in ("well", "gone", "busy"):
        pump.owner.call("post", "/v1/push-tokens", {"token": token})
    firebase.trouble = {"gone": error(404, "NOT_FOUND", "UNREGISTERED"), "busy": error(503, "UNAVAILABLE")}
    pump.watch(("VRMS_R", ">", 250), name="Şanlıurfa", actions=[{"channel": "push"}])
    pump.send_status(VRMS_R=260)
    qapu.wait(seconds=5)

    assert sorted(push["token"] for push in firebase.pushes) == ["busy", "busy", "gone", "well"]
    assert Message.objects.get().status == "sent"
    assert PushToken.objects.count() == 2
    assert firebase.pushes[0]["notification"]["title"] == f"Şanlıurfa: {pump.id}"
    assert firebase.pushes[0]["data"] == {
        "message_id": str(Message.objects.get().pk),
        "kind": "alarm",
        "count": "1",
        "device_id": pump.id,
        "alarm_id": str(pump.owner.rows("/v1/alarms")[0]["id"]),
    }


BAD_TOKEN = "The registration token is not a valid FCM registration token"
FORGOTTEN, GIVEN_UP = ("no_address", 0, 1), ("failed", 1, 1)
REFUSALS = {
    "a bad token": (error(400, "INVALID_ARGUMENT", "INVALID_ARGUMENT", BAD_TOKEN), [], FORGOTTEN),
    "a bad token, by field": (error(400, "INVALID_ARGUMENT", field="message.token"), [], FORGOTTEN),
    "a long error": (error(404, "NOT_FOUND", "UNREGISTERED", LONG), [], FORGOTTEN),
    "another sender's token": (error(403, "PERMISSION_DENIED", "SENDER_ID_MISMATCH"), [], FORGOTTEN),
    "a bad payload": (error(400, "INVALID_ARGUMENT", message="UNREGISTERED", field="message.data"), [60], GIVEN_UP),
    "no right to send": (error(403, "PERMISSION_DENIED"), [60], GIVEN_UP),
    "a proxy's page": ((404, b"<html>"), [60], GIVEN_UP),
    "no APNs key": (error(401, "UNAUTHENTICATED", "THIRD_PARTY_AUTH_ERROR", LONG), [60], GIVEN_UP),
    "a stale login": (error(401, "UNAUTHENTICATED", message=LONG), [5], ("sent", 1, 2)),
    "an internal error": (error(500, "INTERNAL", "INTERNAL"), [5], ("sent", 1, 1)),
    "over quota": (error(429, "RESOURCE_EXHAUSTED", "QUOTA_EXCEEDED", LONG), [59], ("failed", 1, 1)),
    "a minute after that": (error(429, "RESOURCE_EXHAUSTED", "QUOTA_EXCEEDED"), [59, 1], ("sent", 1, 1)),
    "asked to wait": ((*error(503, "UNAVAILABLE", "UNAVAILABLE"), {"Retry-After": "90"}), [89], ("failed", 1, 1)),
}


@pytest.mark.parametrize(("refusal", "waits", "outcome"), REFUSALS.values(), ids=REFUSALS)
def test_push_does_what_firebases_refusal_calls_for(qapu, farmer, tell, firebase, refusal, waits, outcome):
    farmer.call("post", "/v1/push-tokens", {"token": "phone"})
    firebase.trouble = {"phone": refusal}
    tell("push")
    for seconds in waits:
        qapu.wait(seconds=seconds)
    assert (Message.objects.get().status, PushToken.objects.count(), firebase.logins) == outcome


def test_a_refused_service_account_is_named_in_the_error(farmer, tell, firebase):
    farmer.call("post", "/v1/push-tokens", {"token": "phone"})
    firebase.refusals = [(400, {"error": "invalid_grant", "error_description": "Invalid JWT Signature."})]
    assert "Invalid JWT Signature" in tell("push").error


def test_the_longest_text_fits_into_a_push(farmer, tell, firebase):
    farmer.call("post", "/v1/push-tokens", {"token": "phone"})
    assert tell("push", "💧" * 1000).status == "sent"
