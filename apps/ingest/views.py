"""The device endpoint. Its views run on the event loop, and hand whatever may block to a thread."""

import logging
from collections import Counter
from collections.abc import Callable, Coroutine
from functools import wraps

from asgiref.sync import sync_to_async
from django.http import HttpRequest, HttpResponse
from django.views.decorators.csrf import csrf_exempt

from apps.core import sql
from apps.core.envelope import Error, Fault
from apps.ingest import admission, intake, replies, shared_commit
from apps.ingest.receipt import Receipt
from apps.telemetry import decoding
from apps.web import threads

log = logging.getLogger(__name__)

View = Callable[[HttpRequest], Coroutine[None, None, HttpResponse]]


def device_view(*methods: str) -> Callable[[View], View]:
    """Allow only these methods, if any are given, and turn every failure into a reply that the device can read."""

    def decorate(view: View) -> View:
        @csrf_exempt
        @wraps(view)
        async def wrapper(request: HttpRequest) -> HttpResponse:
            if methods and request.method not in methods:
                message = f"Use {methods[0]}. People use /admin/ and /v1/schema."
                response = await _refuse(Error("METHOD_NOT_ALLOWED", message, retryable=False))
                response["Allow"] = ", ".join(methods)
            else:
                try:
                    response = await view(request)
                except Fault as fault:
                    response = await _refuse(fault.error)
                except Exception as error:
                    log.error("Cannot answer a device: %s", error, exc_info=not sql.is_outage(error))
                    response = await _refuse(intake.STORAGE_ERROR)
            return replies.shorten(response) if _needs_short_reply(request) else response

        return wrapper

    return decorate


@device_view("POST")
async def ingest_packet(request: HttpRequest) -> HttpResponse:
    receipt = await shared_commit.accept(Receipt(request.read(decoding.MAX_BYTES + 1), _sender(request)))
    if receipt.error:
        return await _refuse(receipt.error)
    return replies.reply({"Event": 200})


@device_view("POST")
async def ingest_batch(request: HttpRequest) -> HttpResponse:
    return await threads.UPLOADS.run(_accept_batch, request)


def _accept_batch(request: HttpRequest) -> HttpResponse:
    sender = _sender(request)
    if not sender.is_admitted:  # This is checked before megabytes are parsed.
        raise admission.not_admitted(sender)
    body = request.read(decoding.MAX_BATCH_BYTES + 1)
    if len(body) > decoding.MAX_BATCH_BYTES:
        raise Fault("PAYLOAD_SIZE_ERROR", f"The batch is larger than {decoding.MAX_BATCH} packets may be.")
    receipts = intake.accept([Receipt(packet, sender) for packet in decoding.split_batch(body)])
    errors = [receipt.error for receipt in receipts if receipt.error]
    if errors and _needs_short_reply(request):  # A short reply has no list, so a 200 would hide the errors.
        return replies.refuse(errors[0])
    results = []
    for receipt in receipts:
        outcome = replies.describe_refusal(receipt.error) if receipt.error else {"Event": 200}
        results.append({"status": receipt.status, **outcome})
    counts = Counter(receipt.status for receipt in receipts)
    totals = {"inserted": counts["inserted"], "duplicates": counts["duplicate"], "rejected": counts["rejected"]}
    return replies.reply({"received": len(receipts), **totals, "results": results})


@device_view("GET", "HEAD")
async def health(request: HttpRequest) -> HttpResponse:
    """Packets can be accepted if PostgreSQL is migrated and writable. Redis is not needed for that."""
    await threads.PACKETS.run(sql.execute, "DELETE FROM pipeline_checkpoints WHERE false")
    return replies.reply({"status": "ok"})


@device_view()
async def not_found(request: HttpRequest) -> HttpResponse:
    raise Fault("NOT_FOUND", "Packets go to /, /v1/ingest or /v1/ingest/batch.")


@device_view()
async def cut_off(request: HttpRequest) -> HttpResponse:
    raise Fault("PARSE_ERROR", "The request was cut off.")


async def _refuse(error: Error) -> HttpResponse:
    """A refusal is counted in Redis, and a frozen Redis must not block the event loop."""
    return await sync_to_async(replies.refuse, thread_sensitive=False)(error)


def _needs_short_reply(request: HttpRequest) -> bool:
    return replies.needs_short_reply(request.META.get("HTTP_USER_AGENT", ""))


def _sender(request: HttpRequest) -> admission.Sender:
    scheme, _, credentials = request.META.get("HTTP_AUTHORIZATION", "").partition(" ")
    token = credentials.strip() if scheme.lower() == "bearer" else None
    return admission.Sender.at(request.META.get("REMOTE_ADDR", ""), token)
