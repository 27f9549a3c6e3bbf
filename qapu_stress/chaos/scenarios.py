"""What happens to the model pumps. A scenario only acts and waits; `checks` decides whether Qapu did right."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from qapu_stress.chaos.checks import IN_FLIGHT_SECONDS
from qapu_stress.chaos.history import Request, Span
from qapu_stress.chaos.model_pump import POLL_SECONDS, REST_SECONDS, ModelPump
from qapu_stress.fake_devices import GOOD_AMPS, GOOD_VOLTS
from qapu_stress.waiting import wait_until

Scenario = Callable[[ModelPump], Awaitable[None]]

PROTECTIONS = {
    "Over-current": {"variable": "IRMS_R", "operator": ">", "threshold": 100},
    "Under-voltage": {"variable": "VRMS_R", "operator": "<", "threshold": 200},
}
HIGH_AMPS, LOW_VOLTS = 150, 170
SHORTEST_SCHEDULED_RUN_SECONDS = 60


async def play(scenario: Scenario, pump: ModelPump) -> None:
    """Afterwards the pump is off, no start is queued for it, and it has no lock-out."""
    began = time.time()
    await scenario(pump)
    starts = [request for request in pump.history.requests if request.command == "start" and request.sent >= began]
    requested = sum(request.answer != "refused" for request in starts)
    if pump.is_running or requested > sum(arrival >= began for arrival in pump.history.starts):
        await _stop(pump)
    pump.stop_at_panel()
    await pump.clear_lockouts()


async def _start_until_accepted(pump: ModelPump, duration: int | None = None) -> Request:
    """The owner is impatient, and so tests the rest time after every run."""
    began = time.time()
    while (request := await pump.request("start", duration)).answer != "accepted" and not pump.is_overdue(began):
        await pump.clear_lockouts()
        await asyncio.sleep(POLL_SECONDS)
    return request


async def _start(pump: ModelPump) -> bool:
    request = await _start_until_accepted(pump)
    return await pump.wait_for_start(request.sent)


async def _wait_for_rest_time(pump: ModelPump) -> None:
    if pump.history.runs and not pump.is_running:
        await asyncio.sleep(pump.history.runs[-1].end + REST_SECONDS + 1 - time.time())
        await pump.poll(pump.api_shows_rested)  # A slow call or a late packet makes the rest end later.


async def _stop(pump: ModelPump) -> None:
    request = await pump.request("stop")
    await pump.wait_until_off(request.answered)


async def untimed_run(pump: ModelPump) -> None:
    await _start(pump)
    await asyncio.sleep(pump.rng.uniform(0.2, 2))
    await _stop(pump)
    await pump.request("start")


async def timed_run(pump: ModelPump) -> None:
    duration = pump.rng.randint(2, 5)
    request = await _start_until_accepted(pump, duration)
    if await pump.wait_for_start(request.sent):
        await pump.wait_until_off(request.answered + duration)


async def scheduled_run(pump: ModelPump) -> None:
    await _wait_for_rest_time(pump)
    start = await pump.schedule("start")
    if start and await pump.wait_for_start(start.sent):
        end = await pump.schedule("stop")
        if end and end.answer == "accepted":
            await pump.wait_until_off(end.sent)


async def run_at_the_panel(pump: ModelPump) -> None:
    pump.start_at_panel()
    await pump.poll(pump.api_shows_state)
    pump.stop_at_panel()
    await pump.poll(pump.api_shows_state)
    await pump.request("start")


async def over_current(pump: ModelPump) -> None:
    if not await _start(pump):
        return
    await asyncio.sleep(pump.rng.uniform(0.2, 2))
    if not pump.is_running:
        return
    pump.amps = HIGH_AMPS
    await pump.trip("over-current")
    pump.amps = GOOD_AMPS
    await pump.poll(pump.lockout_ids)
    pump.history.lockouts.append(Span(time.time()))  # The API has listed it by now, or that is overdue.
    await asyncio.sleep(IN_FLIGHT_SECONDS)
    await _wait_for_rest_time(pump)  # Then only the lock-out can refuse this start.
    request = await pump.request("start")
    if request.answer == "accepted":
        await pump.wait_for_start(request.sent)


async def under_voltage(pump: ModelPump) -> None:
    """Someone also restarts the pump at its control panel while the fault lasts."""
    if not await _start(pump):
        return
    pump.volts = LOW_VOLTS
    await pump.trip("supply")
    if not pump.is_running:
        await pump.poll(pump.api_shows_state)
        pump.start_at_panel()
        await pump.trip("supply")
    is_locked_out = bool(await pump.lockout_ids())
    pump.volts = GOOD_VOLTS
    clears_itself = time.time() + REST_SECONDS
    if is_locked_out:
        pump.history.lockouts.append(Span(time.time(), clears_itself))
    pump.report()
    while time.time() < clears_itself + 1 and (await pump.request("start")).answer != "accepted":
        await asyncio.sleep(POLL_SECONDS)


async def _start_while_unreachable(pump: ModelPump, duration: int | None = None) -> Request:
    await _wait_for_rest_time(pump)
    pump.listener.close()
    return await _start_until_accepted(pump, duration)


async def _reconnect(pump: ModelPump) -> None:
    """This is late enough that a start which arrives now cannot have been on its way."""
    await asyncio.sleep(IN_FLIGHT_SECONDS)
    await pump.listen()
    await pump.report()
    await pump.wait_for_start(time.time(), 4)


async def stop_overtakes_start(pump: ModelPump) -> None:
    await _start_while_unreachable(pump)
    await pump.request("stop")
    await _reconnect(pump)


async def lockout_overtakes_start(pump: ModelPump) -> None:
    await _start_while_unreachable(pump)
    await pump.call("POST", "/lockouts", {"note": "Someone is at the motor."})
    pump.history.lockouts.append(Span(time.time()))
    await _reconnect(pump)


async def timed_schedule(pump: ModelPump) -> None:
    await _wait_for_rest_time(pump)
    start = await pump.schedule("start", SHORTEST_SCHEDULED_RUN_SECONDS)
    if start and await pump.wait_for_start(start.sent):
        await pump.wait_until_off(start.sent + SHORTEST_SCHEDULED_RUN_SECONDS)


async def start_expires(pump: ModelPump) -> None:
    request = await _start_while_unreachable(pump, duration=1)
    await wait_until(lambda: pump.is_overdue(request.answered + 1))
    await _reconnect(pump)


# Each scenario, with the events that it is there to cause
SHORT: dict[Scenario, list[str]] = {
    untimed_run: ["start by API", "stop by API", "start refused at rest"],
    timed_run: ["timed start by API", "planned stop"],
    scheduled_run: ["start by schedule", "stop by schedule"],
    run_at_the_panel: ["start at the panel", "stop at the panel"],
    over_current: ["over-current stop", "start refused in a lock-out"],
    under_voltage: ["supply stop"],
    stop_overtakes_start: ["waiting start cancelled by a stop"],
    lockout_overtakes_start: ["waiting start held by a lock-out"],
}
LONG: list[Scenario] = [timed_schedule, start_expires]  # These take about a minute.
