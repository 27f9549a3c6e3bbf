"""Findings in words, for the page and the verifier. The verifier runs without Django, so gettext is passed in."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta

from apps.ledger.excursions import INTERRUPTION, LOST, OVER, UNDER, Excursion
from apps.ledger.supply import OUTSIDE, WITHIN, Findings, Week


@dataclass(frozen=True)
class Wording:
    gettext: Callable[[str], str] = str
    decimal_mark: str = "."

    def volts(self, value: float) -> str:
        return f"{value:.2f}".rstrip("0").rstrip(".").replace(".", self.decimal_mark) + " V"

    def duration(self, time: timedelta) -> str:
        minutes, seconds = divmod(round(time.total_seconds()), 60)
        hours, minutes = divmod(minutes, 60)
        days, hours = divmod(hours, 24)
        parts = [
            (self.gettext("{} d"), days),
            (self.gettext("{} h"), hours),
            (self.gettext("{} min"), minutes),
            (self.gettext("{} s"), 0 if days or hours else seconds),
        ]
        return " ".join(text.format(count) for text, count in parts if count) or self.gettext("{} s").format(0)

    def kind(self, excursion: Excursion) -> str:
        return {
            OVER: self.gettext("Over-voltage"),
            UNDER: self.gettext("Under-voltage"),
            LOST: self.gettext("Lost phase"),
            INTERRUPTION: self.gettext("Interruption"),
        }[excursion.kind]

    def length(self, excursion: Excursion) -> str:
        if not excursion.duration:
            return self.gettext("unknown; before this reading")
        text = self.duration(excursion.duration)
        if excursion.unread:
            unread = self.duration(excursion.unread)
            text = self.gettext("{time}, of which {unread} without readings").format(time=text, unread=unread)
        return self.gettext("{}; its end was not recorded").format(text) if excursion.is_open else text

    def verdict(self, week: Week) -> str:
        if week.verdict is None:
            return self.gettext("No verdict")
        if week.verdict == WITHIN:
            return self.gettext("Within")
        return self.gettext("Outside: lost phase") if week.lost else self.gettext("Outside")

    def finding(self, findings: Findings) -> str:
        """One sentence: the verdict, and then the worst that happened."""
        return "; ".join([self._verdicts(findings), *self._events(findings)]) + "."

    def _verdicts(self, findings: Findings) -> str:
        verdicts = [verdict for verdict in findings.verdicts.values() if verdict]
        failed = verdicts.count(OUTSIDE)
        if not verdicts:
            return self.gettext("No week has enough readings of the supply for a verdict by EN 50160's limits")
        if len(verdicts) == 1 and failed:
            text = self.gettext("The voltage was outside EN 50160's limits in the one week that could be judged")
        elif len(verdicts) == 1:
            text = self.gettext("The voltage was within EN 50160's limits in the one week that could be judged")
        elif failed:
            text = self.gettext(
                "The voltage was outside EN 50160's limits in {failed} of the {judged} weeks that could be judged"
            )
        else:
            text = self.gettext(
                "The voltage was within EN 50160's limits in each of the {judged} weeks that could be judged"
            )
        return text.format(failed=failed, judged=len(verdicts))

    def _events(self, findings: Findings) -> Iterator[str]:
        if over := findings.of_kind(OVER):
            yield self.gettext("the highest reading was {}").format(self.volts(max(each.extreme for each in over)))
        if under := findings.of_kind(UNDER):
            yield self.gettext("under-voltage reached {}").format(self.volts(min(each.extreme for each in under)))
        if lost := findings.of_kind(LOST):
            phases = ", ".join(sorted({phase for each in lost for phase in each.phases}))
            yield self.gettext("a phase ({phases}) was lost {time}").format(phases=phases, time=self._in_all(lost))
        if cuts := findings.of_kind(INTERRUPTION):
            yield self.gettext("the supply was interrupted {time}").format(time=self._in_all(cuts))

    def _in_all(self, excursions: Sequence[Excursion]) -> str:
        total = sum((each.duration for each in excursions), timedelta(0))
        unread = sum((each.unread for each in excursions), timedelta(0))
        if not total:
            return self.gettext("between two readings")
        text = self.gettext("for {} in all").format(self.duration(total))
        if not unread:
            return text
        return self.gettext("{time} ({unread} of it without readings)").format(time=text, unread=self.duration(unread))
