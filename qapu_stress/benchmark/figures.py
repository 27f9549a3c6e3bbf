"""The benchmark's figures, and the limits that they missed."""

import math
from dataclasses import dataclass, field


@dataclass
class Figures:
    values: dict[str, float | None] = field(default_factory=dict)
    misses: list[str] = field(default_factory=list)

    def add(self, name: str, value: float, digits: int = 2) -> None:
        self.values[name] = round(value, digits) if math.isfinite(value) else None

    def at_most(self, name: str, value: float, limit: float) -> None:
        """The time of a stop that never arrived is infinite, and that of one that was early is negative."""
        self.add(name, value)
        if self.values[name] is None:
            self.misses.append(f"{name}: a stop did not arrive")
        elif value < 0:
            self.misses.append(f"{name}: a stop arrived before it was due")
        elif value > limit:
            self.misses.append(f"{name}: {value:.2f} is over {limit}")

    def at_least(self, name: str, count: int, limit: int) -> None:
        self.add(name, count)
        if count < limit:
            self.misses.append(f"{name}: {count} is under {limit}")
