"""What happens to the model pumps. A story only acts and waits; the judge decides whether Qapu did right."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from qapu_stress.benchmark.fake_pump import GOOD_AMPS, GOOD_VOLTS
from qapu_stress.chaos.history import Request, Span
from qapu_stress.chaos.judge import IN_FLIGHT_SECONDS
from qapu_stress.chaos.model_pump import POLL_SECONDS, REST_SECONDS, ModelPump

Story = Callable[[ModelPump], Awaitable[None]]

PROTECTIONS = {
    "Over-current": {"variable": "IRMS_R", "operator": ">", "threshold": 100},
    "Under-voltage": {"variable": "VRMS_R", "operator": "<", "threshold": 200},
}
HIGH_AMPS, LOW_VOLTS = 150, 170
START_WAIT_SECONDS = 12
SHORTEST_SCHEDULED_RUN_SECONDS = 60


async def _ask_until_accepted(pump: ModelPump, duration: int | None = None) -> Request:
    """An impatient owner, who thereby tries the rest time after every run."""
    began = time.time()
    while (request := await pump.ask("start", duration)).outcome != "accepted" and not pump.is_overdue(began):
        await pump.clear_lockouts()
        await asyncio.sleep(POLL_SECONDS)
    return request


async def _start(pump: ModelPump) -> bool:
    request = await _ask_until_accepted(pump)
    return await pump.wait_for_start(request.sent, START_WAIT_SECONDS)


async def _let_run(pump: ModelPump) -> None:
    await asyncio.sleep(pump.chance.uniform(0.2, 2))


async def _let_rest(pump: ModelPump) -> None:
    if pump.history.runs and not pump.is_running:
        await asyncio.sleep(pump.history.runs[-1].end + REST_SECONDS + 1 - time.time())


async def stop(pump: ModelPump) -> None:
    request = await pump.ask("stop")
    await pump.wait_until_off(request.answered)


async def untimed_run(pump: ModelPump) -> None:
    await _start(pump)
    await _let_run(pump)
    await stop(pump)
    await pump.ask("start")


async def timed_run(pump: ModelPump) -> None:
    duration = pump.chance.randint(2, 5)
    request = await _ask_until_accepted(pump, duration)
    if await pump.wait_for_start(request.sent, START_WAIT_SECONDS):
        await pump.wait_until_off(request.answered + duration)


async def scheduled_run(pump: ModelPump) -> None:
    await _let_rest(pump)
    start = await pump.schedule("start")
    if start and await pump.wait_for_start(start.sent, START_WAIT_SECONDS):
        end = await pump.schedule("stop")
        if end and end.outcome == "accepted":
            await pump.wait_until_off(end.sent)


async def run_at_the_panel(pump: ModelPump) -> None:
    pump.start_at_panel()
    await pump.poll(lambda: pump.is_shown("running" if pump.is_running else "off"))
    pump.stop_at_panel()
    await pump.poll(lambda: pump.is_shown("running" if pump.is_running else "off"))
    await pump.ask("start")


async def over_current(pump: ModelPump) -> None:
    if not await _start(pump):
        return
    await _let_run(pump)
    if not pump.is_running:
        return
    pump.amps = HIGH_AMPS
    await pump.trip("over-current")
    pump.amps = GOOD_AMPS
    await pump.poll(pump.lockouts)
    pump.history.lockouts.append(Span(time.time()))  # listed by now, or overdue
    await asyncio.sleep(IN_FLIGHT_SECONDS)
    await _let_rest(pump)  # so that only the lock-out can refuse this start
    request = await pump.ask("start")
    if request.outcome == "accepted":
        await pump.wait_for_start(request.sent, START_WAIT_SECONDS)


async def under_voltage(pump: ModelPump) -> None:
    """Someone also restarts the pump at the panel while the fault lasts."""
    if not await _start(pump):
        return
    pump.volts = LOW_VOLTS
    await pump.trip("supply")
    if not pump.is_running:
        await pump.poll(lambda: pump.is_shown("off"))
        pump.start_at_panel()
        await pump.trip("supply")
    is_locked_out = bool(await pump.lockouts())
    pump.volts = GOOD_VOLTS
    clears_itself = time.time() + REST_SECONDS
    if is_locked_out:
        pump.history.lockouts.append(Span(time.time(), clears_itself))
    pump.report()
    while time.time() < clears_itself + 1 and (await pump.ask("start")).outcome != "accepted":
        await asyncio.sleep(POLL_SECONDS)


async def _start_while_unreachable(pump: ModelPump, duration: int | None = None) -> Request:
    await _let_rest(pump)
    pump.stop_listening()
    return await _ask_until_accepted(pump, duration)


async def _come_back(pump: ModelPump) -> None:
    """Late enough that a start which arrives now cannot have been on its way."""
    await asyncio.sleep(IN_FLIGHT_SECONDS)
    await pump.listen()
    await pump.report()
    await pump.wait_for_start(time.time(), 4)


async def stop_overtakes_start(pump: ModelPump) -> None:
    await _start_while_unreachable(pump)
    await pump.ask("stop")
    await _come_back(pump)


async def lockout_overtakes_start(pump: ModelPump) -> None:
    await _start_while_unreachable(pump)
    await pump.call("/lockouts", {"note": "Someone is at the motor."})
    pump.history.lockouts.append(Span(time.time()))
    await _come_back(pump)


async def timed_schedule(pump: ModelPump) -> None:
    await _let_rest(pump)
    start = await pump.schedule("start", SHORTEST_SCHEDULED_RUN_SECONDS)
    if start and await pump.wait_for_start(start.sent, START_WAIT_SECONDS):
        await pump.wait_until_off(start.sent + SHORTEST_SCHEDULED_RUN_SECONDS)


async def start_expires(pump: ModelPump) -> None:
    request = await _start_while_unreachable(pump, duration=1)
    while not pump.is_overdue(request.answered + 1):
        await asyncio.sleep(POLL_SECONDS)
    await _come_back(pump)


# Each story, with the judge's events that it is there to cause
SHORT: dict[Story, list[str]] = {
    untimed_run: ["start by API", "stop by API", "start refused at rest"],
    timed_run: ["timed start by API", "planned stop"],
    scheduled_run: ["start by schedule", "stop by schedule"],
    run_at_the_panel: ["start at the panel", "stop at the panel"],
    over_current: ["over-current stop", "start refused in a lock-out"],
    under_voltage: ["supply stop"],
    stop_overtakes_start: ["waiting start cancelled by a stop"],
    lockout_overtakes_start: ["waiting start held by a lock-out"],
}
LONG: list[Story] = [timed_schedule, start_expires]  # these take about a minute
