"""Figures that have a limit, and what was missed."""

from dataclasses import dataclass, field


@dataclass
class Results:
    figures: dict[str, float | None] = field(default_factory=dict)
    misses: list[str] = field(default_factory=list)

    def note(self, name: str, value: float | None) -> None:
        self.figures[name] = None if value is None else round(value, 2)

    def at_most(self, name: str, value: float | None, limit: float) -> None:
        """None stands for a stop that never came, and a time below zero for one that came before it was due."""
        self.note(name, value)
        if value is None:
            self.misses.append(f"{name}: a stop did not arrive")
        elif value < 0:
            self.misses.append(f"{name}: a stop arrived before it was due")
        elif value > limit:
            self.misses.append(f"{name}: {value:.2f} is over {limit}")

    def at_least(self, name: str, count: int, limit: int) -> None:
        self.note(name, count)
        if count < limit:
            self.misses.append(f"{name}: {count} is under {limit}")
