"""A recipe is everything that settings contribute to a stream's values. A stream keeps its own through replays."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from graphlib import TopologicalSorter

import msgspec

from apps.pipeline import formulas
from apps.telemetry import catalogue
from apps.telemetry.decoding import LARGEST_VALUE

Values = dict[str, float]
Plan = tuple[tuple[str, formulas.Formula], ...]

# Synthesis computes these itself, since in counter mode they depend on other packets
ENERGY_OUTPUTS = frozenset(f"{energy}_{kind}" for energy in catalogue.ENERGIES for kind in ("DELTA", "PARTIAL"))
ENERGY_INPUTS = frozenset(energy + part for energy in catalogue.ENERGIES for part in ("", "_TOT", *catalogue.PHASES))


class Profile(msgspec.Struct, frozen=True):
    id: int
    gain: float
    offset: float


class Recipe(msgspec.Struct, frozen=True):
    ct_ratio: float
    is_counter: bool
    profiles: dict[str, Profile]
    formulas: tuple[tuple[str, str], ...]  # each variable with its expression, by name

    def calibrate(self, values: Values) -> Values:
        """First the CT ratio, then gain and offset."""
        ratio, scaled = self.ct_ratio, catalogue.SCALED
        result = {name: value * ratio if name in scaled else value for name, value in values.items()}
        for name in self.profiles.keys() & result.keys():
            result[name] = result[name] * self.profiles[name].gain + self.profiles[name].offset
            if abs(result[name]) > LARGEST_VALUE:
                del result[name]
        return result

    def scale(self, variable: str) -> float:
        """The factor of a difference between two readings, in which an offset cancels."""
        return self.ct_ratio * (self.profiles[variable].gain if variable in self.profiles else 1.0)

    def derive(self, measured: Values, counted: Mapping[str, float]) -> Values:
        """A packet's derived values. In counter mode `counted` has the energy booked at it."""
        before_energy, after_energy = plan(self.formulas)
        known = dict(measured)
        _run(before_energy, known)
        for name, value in (counted if self.is_counter else _interval_energy(known)).items():
            known.setdefault(name, value)
        _run(after_energy, known)
        return dict(list(known.items())[len(measured) :])


def _run(steps: Plan, known: Values) -> None:
    for variable, formula in steps:
        if variable not in known and (value := formula(known)) is not None:
            known[variable] = value


def _interval_energy(known: Values) -> Values:
    used = {}
    for energy in catalogue.ENERGIES:
        if (total := known.get(f"{energy}_TOT", known.get(energy))) is not None:
            used[f"{energy}_DELTA"] = total
        elif phases := [known[energy + phase] for phase in catalogue.PHASES if energy + phase in known]:
            used[f"{energy}_DELTA"] = sum(phases)  # a failed phase does not take the others off the bill
            if len(phases) < len(catalogue.PHASES):
                used[f"{energy}_PARTIAL"] = 1.0
    return used


def counter_variables(energy: str, values: Values) -> list[str] | None:
    """The variables in which a packet carries this energy's running total."""
    options = ([f"{energy}_TOT"], [energy], [energy + phase for phase in catalogue.PHASES])
    return next((names for names in options if all(name in values for name in names)), None)


def order(expressions: Iterable[tuple[str, str]]) -> dict[str, set[str]]:
    """Variables with their inputs, each after those inputs. A circle is a `graphlib.CycleError`."""
    inputs = {name: {n for n in ENERGY_INPUTS if n.startswith(name.rpartition("_")[0])} for name in ENERGY_OUTPUTS}
    for variable, expression in expressions:
        inputs.setdefault(variable, set()).update(formulas.parse(expression).inputs)
    graph = {variable: sorted(inputs[variable]) for variable in sorted(inputs)}
    return {variable: inputs[variable] for variable in TopologicalSorter(graph).static_order() if variable in inputs}


@lru_cache(maxsize=1024)
def plan(expressions: tuple[tuple[str, str], ...]) -> tuple[Plan, Plan]:
    """The formulas in running order: those that do not build on the energy used, and those that do."""
    parsed = {variable: formulas.parse(expression) for variable, expression in expressions}
    late = set(ENERGY_OUTPUTS)
    steps = []
    for variable, inputs in order(expressions).items():
        if inputs & late:
            late.add(variable)
        if variable in parsed:
            steps.append((variable, parsed[variable]))
    return tuple(step for step in steps if step[0] not in late), tuple(step for step in steps if step[0] in late)
