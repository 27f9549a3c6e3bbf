"""Works out a packet's recipe from today's settings and the equipment of its time, and stores it under its hash."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime
from typing import NamedTuple

import msgspec
from django.utils import timezone

from apps.core import ids, sql
from apps.devices.models import EnergyMode, RainMode
from apps.devices.nameplates import Nameplates
from apps.irrigation.run_inputs import RunInputs
from apps.pipeline.recipe import VERSION, Profile, Recipe
from apps.telemetry import catalogue, motor, packets, ranges
from apps.telemetry.store import Sample

# The weakest assignment comes first, so that each row overrides those before it.
ASSIGNED = """
    SELECT a.device_id, {columns} FROM {kind}_assignments a JOIN {table} t ON t.id = a.{key}
    WHERE a.is_active AND (a.device_id IS NULL OR a.device_id = ANY(%s))
    ORDER BY a.device_id IS NOT NULL, a.priority DESC, a.update_time, a.id
"""
PROFILES = ASSIGNED.format(
    columns='t.variable, t.id, t.gain, t."offset"', kind="calibration", table="calibration_profiles", key="profile_id"
)
FORMULAS = ASSIGNED.format(columns="t.variable, t.expression", kind="synthesis", table="synthesis_rules", key="rule_id")
RANGES = "SELECT name, lowest, highest FROM variables WHERE coalesce(lowest, highest) IS NOT NULL"
DEVICES = """
    SELECT device_id, coalesce(ct_ratio, 1), energy_mode, rain_mode, max_power_kw
    FROM devices WHERE device_id = ANY(%s)
"""
TIMES_RATED_POWER = 3
MAX_POWER_KW = 1000.0  # without a setting or a nameplate
MAX_CACHED = 20_000

_cache: dict[int, Recipe] = {}  # An id is a hash of the content, so an entry is never stale.
_decode = msgspec.json.Decoder(Recipe).decode


class Fitting(NamedTuple):
    """A device, with what the nameplates of its motor and pump said at some time, and whether its run input worked."""

    device_id: str
    has_failed_run_input: bool
    rated_kw: float | None
    rated_amps: float | None
    rated_flow: float | None


def current(device_ids: Collection[str]) -> dict[str, Recipe]:
    now = timezone.now()
    return dict(zip(device_ids, at([(device_id, now) for device_id in device_ids]), strict=True))


def at(packets: Sequence[tuple[str, datetime]]) -> list[Recipe]:
    """Return for each (device, time) today's settings, with the nameplates and the run input of that time."""
    fittings = _fittings(packets)
    found = _recipes(fittings)
    return [found[fitting] for fitting in fittings]


def _fittings(packets: Sequence[tuple[str, datetime]]) -> list[Fitting]:
    device_ids = {device_id for device_id, _ in packets}
    nameplates, run_inputs = Nameplates(device_ids), RunInputs(device_ids)
    fittings = []
    for device_id, time in packets:
        plate = nameplates.values(device_id, time)
        ratings = map(plate.get, ("rated_power_kw", "rated_current_a", "rated_flow_m3h"))
        fittings.append(Fitting(device_id, run_inputs.had_failed(device_id, time), *ratings))
    return fittings


def _recipes(fittings: Collection[Fitting]) -> dict[Fitting, Recipe]:
    settings = _without_nameplates({fitting.device_id for fitting in fittings})
    recipes = {}
    for fitting in set(fittings):
        device_id, has_failed_run_input, rated_kw, rated_amps, rated_flow = fitting
        recipe = settings[device_id]
        highest_kw = recipe.max_power_kw or (TIMES_RATED_POWER * rated_kw if rated_kw else MAX_POWER_KW)
        recipes[fitting] = msgspec.structs.replace(
            recipe,
            max_power_kw=highest_kw,
            rated_kw=rated_kw,
            rated_amps=rated_amps,
            rated_flow=rated_flow,
            failed_inputs=(motor.RUNNING,) if has_failed_run_input else (),  # No other input bears on a value.
        )
    return recipes


def _without_nameplates(device_ids: Collection[str]) -> dict[str, Recipe]:
    devices = list(device_ids)
    profiles: dict[str | None, dict[str, Profile]] = defaultdict(dict)
    for device_id, variable, *fields in sql.fetch(PROFILES, [devices]):
        profiles[device_id] |= dict.fromkeys(catalogue.FAMILIES.get(variable, [variable]), Profile(*fields))
    formulas: dict[str | None, dict[str, str]] = defaultdict(dict)
    for device_id, variable, expression in sql.fetch(FORMULAS, [devices]):
        formulas[device_id][variable] = expression
    common = tuple(sorted(formulas[None].items()))

    range_table = ranges.table(sql.fetch(RANGES))
    rows = sql.fetch(DEVICES, [devices])
    return {
        device_id: Recipe(
            ct_ratio,
            is_counter=energy_mode == EnergyMode.COUNTER,
            profiles=profiles[None] | profiles[device_id],
            formulas=tuple(sorted((formulas[None] | formulas[device_id]).items())) if formulas[device_id] else common,
            version=VERSION,
            range_table=range_table,
            max_power_kw=max_power_kw,
            is_rain_counter=rain_mode == RainMode.COUNTER,
        )
        for device_id, ct_ratio, energy_mode, rain_mode, max_power_kw in rows
    }


def pin(packets: Sequence[tuple[str, datetime]]) -> list[int]:
    """Return the id of the recipe for each device and packet time, and store those that are new."""
    fittings = _fittings(packets)
    contents = _encode(_recipes(fittings))
    pinned = {key: ids.content_id(content) for key, content in contents.items()}
    stored = {found for (found,) in sql.fetch("SELECT id FROM recipes WHERE id = ANY(%s)", [list(pinned.values())])}
    new = {pinned[key]: content.decode() for key, content in contents.items() if pinned[key] not in stored}
    if new:
        sql.execute(
            "INSERT INTO recipes (id, content) SELECT id, content::jsonb"
            " FROM unnest(%s::int8[], %s::text[]) AS new(id, content) ORDER BY id ON CONFLICT DO NOTHING",
            sql.columns(new.items()),
        )
    return [pinned[fitting] for fitting in fittings]


def _encode(recipes: dict[Fitting, Recipe]) -> dict[Fitting, bytes]:
    """The range table is most of a recipe's text and the same for all devices, so it is written only once."""
    tables = (recipe.range_table for recipe in recipes.values())
    table = msgspec.Raw(msgspec.json.encode(next(tables, ())))
    return {
        fitting: msgspec.json.encode(msgspec.structs.replace(recipe, range_table=table), order="deterministic")
        for fitting, recipe in recipes.items()
    }


def load(recipe_ids: Collection[int]) -> dict[int, Recipe]:
    if len(_cache) > MAX_CACHED:
        _cache.clear()
    if missing := list(set(recipe_ids) - _cache.keys()):
        # Most devices have the same formulas and ranges, so their recipes share one copy of each in memory.
        first_with: dict[object, Recipe] = {}
        for recipe_id, content in sql.fetch("SELECT id, content::text FROM recipes WHERE id = ANY(%s)", [missing]):
            recipe = _decode(content)
            formulas = first_with.setdefault(recipe.formulas, recipe).formulas
            range_table = first_with.setdefault(recipe.range_table, recipe).range_table
            _cache[recipe_id] = msgspec.structs.replace(recipe, formulas=formulas, range_table=range_table)
    return {recipe_id: _cache[recipe_id] for recipe_id in recipe_ids}


def of_streams(streams: Collection[Sample]) -> dict[int, Recipe]:
    """Return the recipe of each of these streams that is still stored."""
    found = packets.recipe_ids([sample.key for sample in streams])
    by_id = load(set(found.values()))
    return {stream_id: by_id[recipe_id] for stream_id, recipe_id in found.items()}
