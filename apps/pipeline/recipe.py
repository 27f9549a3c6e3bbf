"""A recipe is everything that settings contribute to a stream's values. A replay uses the same recipe again."""

from collections.abc import Collection, Iterable, Mapping
from functools import cached_property, lru_cache
from graphlib import TopologicalSorter

import msgspec

from apps.pipeline import formulas, intervals, ratios
from apps.telemetry import catalogue, ranges
from apps.telemetry.decoding import LARGEST_VALUE

Values = dict[str, float]
Plan = tuple[tuple[str, formulas.Formula], ...]

# The synthesis stage computes these itself, since in counter mode they depend on other packets.
ENERGY_OF_OUTPUT = {
    f"{energy}_{kind}": energy for energy in catalogue.ENERGIES for kind in ("DELTA", "PARTIAL", "DOUBTED")
}
ENERGY_OUTPUTS = frozenset(ENERGY_OF_OUTPUT)
ENERGY_INPUTS = frozenset(energy + part for energy in catalogue.ENERGIES for part in ("", "_TOT", *catalogue.PHASES))
WATER_OUTPUTS = frozenset({catalogue.WATER_DELTA, catalogue.WATER_UNKNOWN})
TIMES_RATED_FLOW = 3
# In m³/h. The lower one lets a small pump's meter move in steps of 100 m³, and the higher is for an unknown pump.
MAX_FLOWS = 600.0, 10_000.0
RAIN_TOTALS = {"R": "R_TOT", "RA": "RA_TOT"}
SENT_AMOUNT_OF = {energy: catalogue.SENT_AMOUNTS[f"{energy}_DELTA"] for energy in catalogue.ENERGIES}
NEVER_NEGATIVE = frozenset(name for name in catalogue.SCALED if catalogue.ALL[name].segment in ("current", "energy"))
VERSION = 2
SCALED_IN_VERSION_1 = frozenset(name for name in catalogue.SCALED if catalogue.ALL[name].segment != catalogue.GENERIC)


class Profile(msgspec.Struct, frozen=True):
    id: int
    gain: float
    offset: float


class DerivedValues(msgspec.Struct, gc=False):
    values: Values
    rejected: dict[str, dict[str, intervals.RejectReason]]  # by energy and variable, the amounts that were not booked


class Recipe(msgspec.Struct, frozen=True, dict=True):
    """A stored recipe must always give the same values, so a new field's default is how the older ones worked."""

    ct_ratio: float
    is_counter: bool
    profiles: dict[str, Profile]
    formulas: tuple[tuple[str, str], ...]  # each variable with its expression, by name
    version: int = 1  # Version 1 adds every offset, computes every ratio, and books every interval amount.
    range_table: ranges.Table = ()
    max_power_kw: float | None = None
    rated_amps: float | None = None
    is_rain_counter: bool = False
    rated_kw: float | None = None
    rated_flow: float | None = None  # in m³/h
    failed_inputs: tuple[str, ...] = ()

    @cached_property
    def max_flow(self) -> float:
        """The most water that can be lifted in an hour."""
        lowest, highest = MAX_FLOWS
        return max(TIMES_RATED_FLOW * self.rated_flow, lowest) if self.rated_flow else highest

    @cached_property
    def books_water(self) -> bool:
        """A formula that had the name of the water's amount before Qapu knew it still supplies that amount."""
        return WATER_OUTPUTS.isdisjoint(variable for variable, _ in self.formulas)

    @cached_property
    def has_water_formula(self) -> bool:
        """Whether a formula uses the water that is booked."""
        return any(not WATER_OUTPUTS.isdisjoint(formulas.parse(text).inputs) for _, text in self.formulas)

    @cached_property
    def range_of(self) -> Mapping[str, ranges.Range]:
        return _ranges_by_variable(self.range_table)

    @cached_property
    def reversed_energies(self) -> set[str]:
        """The energies with a phase whose sign calibration corrects. The meter's own total lacks that correction."""
        return {energy for energy, names in intervals.PHASES.items() if min(map(self.scale, names)) < 0}

    @cached_property
    def renamed(self) -> set[str]:
        """The amounts that Qapu works out itself, so that what a packet sends as one is stored under another name."""
        names = set(RAIN_TOTALS) if self.is_rain_counter else set()
        return names.union(catalogue.SENT_AMOUNTS) if self.version > 1 else names

    def calibrate(self, values: Values) -> Values:
        """Apply the CT ratio, then gain and offset. A value that is then outside its range is left out."""
        ratio = self.ct_ratio
        scaled = catalogue.SCALED if self.version > 1 else SCALED_IN_VERSION_1
        result = dict(values)
        for name in scaled.intersection(values):
            result[name] *= ratio
        for name in self.profiles.keys() & result.keys():
            result[name] = self._apply_profile(name, result[name])
            if abs(result[name]) > LARGEST_VALUE:
                del result[name]
        if not result.keys().isdisjoint(self.renamed):
            result = {self.stored_name(name, values): value for name, value in result.items()}
        range_of = self.range_of
        return {
            name: value
            for name, value in result.items()
            if (limits := range_of.get(name)) is None or limits[0] <= value <= limits[1]
        }

    def _apply_profile(self, name: str, value: float) -> float:
        profile = self.profiles[name]
        gained = value * profile.gain
        if self.version > 1:
            if value == 0 and name in catalogue.SCALED:
                return 0.0
            if gained > 0 and name in NEVER_NEGATIVE:
                return max(gained + profile.offset, 0.0)
        return gained + profile.offset

    def stored_name(self, name: str, sent: Collection[str]) -> str:
        if name not in self.renamed:
            return name
        if name in RAIN_TOTALS:
            return name if RAIN_TOTALS[name] in sent else RAIN_TOTALS[name]
        if name == catalogue.WATER_DELTA:
            return catalogue.WATER_SENT
        total = f"{ENERGY_OF_OUTPUT[name]}_TOT"
        return catalogue.SENT_AMOUNTS[name] if self.is_counter or total in sent else total

    def out_of_range(self, sent: Values, calibrated: Values) -> Values:
        """Return the values that calibration has left out, as they were sent."""
        stored = {self.stored_name(name, sent): value for name, value in sent.items()}
        return {name: value for name, value in stored.items() if name not in calibrated}

    def scale(self, variable: str) -> float:
        """Return the factor for a difference between two readings, in which an offset cancels."""
        ratio = self.ct_ratio if variable in catalogue.SCALED else 1.0
        return ratio * (self.profiles[variable].gain if variable in self.profiles else 1.0)

    def derive(self, measured: Values, counted: Mapping[str, float], hours: Mapping[str, float]) -> DerivedValues:
        """Run the formulas, and work out the energy used.

        `counted` is what counters book at the packet, and its water. `hours` is the time since each energy's previous
        reading; an amount that has none is checked against the shortest interval.
        """
        before_energy, after_energy = plan_formulas(self.formulas)
        skipped = ratios.without_base(measured, self.rated_amps) if self.version > 1 else ()
        known = dict(measured)
        for name, value in counted.items():
            energy = ENERGY_OF_OUTPUT.get(name)
            if energy is None or not self._has_sent_amount(energy, measured):
                known.setdefault(name, value)
        _run_formulas(before_energy, known, skipped)
        rejected = {}
        for energy in catalogue.ENERGIES:
            if checked := self._check_energy(energy, known, hours.get(energy, 0)):
                if checked.amount is not None:
                    known.setdefault(f"{energy}_DELTA", checked.amount)
                if checked.is_partial:
                    known.setdefault(f"{energy}_PARTIAL", 1.0)
                if checked.rejected:
                    rejected[energy] = checked.rejected
        _run_formulas(after_energy, known, skipped)
        return DerivedValues(dict(list(known.items())[len(measured) :]), rejected)

    def _has_sent_amount(self, energy: str, values: Values) -> bool:
        """An amount that the device has worked out itself takes precedence over its totals and phases."""
        return SENT_AMOUNT_OF[energy] in values and self.version > 1

    def _check_energy(self, energy: str, known: Values, hours: float) -> intervals.CheckedAmount | None:
        if self.max_power_kw is None:
            return None if self.is_counter else intervals.take_as_sent(energy, known)
        limit = self.max_power_kw * max(hours, intervals.SHORTEST_HOURS)
        if self._has_sent_amount(energy, known):
            return intervals.check_amount(f"{energy}_DELTA", known[SENT_AMOUNT_OF[energy]], limit)
        if self.is_counter:
            return None
        return intervals.check_energy(energy, known, limit, prefer_phases=energy in self.reversed_energies)

    def counter_variables(self, energy: str, values: Values) -> list[str]:
        """Return the variables in which a packet has this energy's running total: its phases, its total or both."""
        phases = intervals.PHASES[energy]
        phase_count = len(values.keys() & phases)
        total = [name for name in (f"{energy}_TOT", energy) if name in values][:1]
        if self.version > 1:
            return phases + total if phase_count else total
        return phases if phase_count == len(phases) and not total else total


_ranges_by_variable = lru_cache(maxsize=64)(ranges.by_variable)  # Most recipes share one table.


def _run_formulas(steps: Plan, known: Values, skipped: Collection[str]) -> None:
    for variable, formula in steps:
        if variable not in known and variable not in skipped and (value := formula(known)) is not None:
            known[variable] = value


def sort_formulas(expressions: Iterable[tuple[str, str]]) -> dict[str, set[str]]:
    """Return the variables with their inputs, each after those inputs. A cycle raises `graphlib.CycleError`."""
    inputs = {}
    for output, energy in ENERGY_OF_OUTPUT.items():
        inputs[output] = {name for name in ENERGY_INPUTS if name.startswith(energy)}
    for variable, expression in expressions:
        inputs.setdefault(variable, set()).update(formulas.parse(expression).inputs)
    graph = {variable: sorted(inputs[variable]) for variable in sorted(inputs)}
    return {variable: inputs[variable] for variable in TopologicalSorter(graph).static_order() if variable in inputs}


@lru_cache(maxsize=1024)
def plan_formulas(expressions: tuple[tuple[str, str], ...]) -> tuple[Plan, Plan]:
    """Return the formulas in running order: those that do not depend on the energy used, and those that do."""
    parsed = {variable: formulas.parse(expression) for variable, expression in expressions}
    late = set(ENERGY_OUTPUTS)
    steps = []
    for variable, inputs in sort_formulas(expressions).items():
        if inputs & late:
            late.add(variable)
        if variable in parsed:
            steps.append((variable, parsed[variable]))
    return tuple(step for step in steps if step[0] not in late), tuple(step for step in steps if step[0] in late)
