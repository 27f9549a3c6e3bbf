"""Works out each device's recipe from today's settings, and keeps recipes under a hash of their content."""

from collections import defaultdict
from collections.abc import Collection

import msgspec

from apps.core import ids, sql
from apps.devices.models import EnergyMode, RainMode
from apps.pipeline.recipe import VERSION, Profile, Recipe
from apps.telemetry import catalogue, ranges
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
    SELECT d.device_id, coalesce(d.ct_ratio, 1), d.energy_mode, d.rain_mode, d.max_power_kw,
        coalesce(e.nameplate ->> 'rated_power_kw', m.specs ->> 'rated_power_kw')::float8,
        coalesce(e.nameplate ->> 'rated_current_a', m.specs ->> 'rated_current_a')::float8,
        coalesce(p.nameplate ->> 'rated_flow_m3h', pm.specs ->> 'rated_flow_m3h')::float8, d.failed_inputs::text[]
    FROM devices d
    LEFT JOIN equipment e ON e.device_id = d.device_id AND e.type_id = 'motor'
    LEFT JOIN manufacturer_models m ON m.id = e.model_id
    LEFT JOIN equipment p ON p.device_id = d.device_id AND p.type_id = 'pump'
    LEFT JOIN manufacturer_models pm ON pm.id = p.model_id
    WHERE d.device_id = ANY(%s)
"""
TIMES_RATED_POWER = 3
MAX_POWER_KW = 1000.0  # without a setting or a nameplate
MAX_CACHED = 20_000

_cache: dict[int, Recipe] = {}  # An id is a hash of the content, so an entry is never stale.
_decode = msgspec.json.Decoder(Recipe).decode


def current(device_ids: Collection[str]) -> dict[str, Recipe]:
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
            max_power_kw=max_power_kw or (TIMES_RATED_POWER * rated_kw if rated_kw else MAX_POWER_KW),
            rated_amps=rated_amps,
            is_rain_counter=rain_mode == RainMode.COUNTER,
            rated_kw=rated_kw,
            rated_flow=rated_flow,
            failed_inputs=tuple(sorted(failed)),
        )
        for device_id, ct_ratio, energy_mode, rain_mode, max_power_kw, rated_kw, rated_amps, rated_flow, failed in rows
    }


def pin(device_ids: Collection[str]) -> dict[str, int]:
    """Return the id of each device's current recipe, and store those that are new."""
    contents = {
        device: msgspec.json.encode(recipe, order="deterministic") for device, recipe in current(device_ids).items()
    }
    pinned = {device_id: ids.content_id(content) for device_id, content in contents.items()}
    stored = {found for (found,) in sql.fetch("SELECT id FROM recipes WHERE id = ANY(%s)", [list(pinned.values())])}
    new = {pinned[device]: content.decode() for device, content in contents.items() if pinned[device] not in stored}
    if new:
        sql.execute(
            "INSERT INTO recipes (id, content) SELECT id, content::jsonb"
            " FROM unnest(%s::int8[], %s::text[]) AS new(id, content) ORDER BY id ON CONFLICT DO NOTHING",
            sql.columns(new.items()),
        )
    return pinned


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
    times = [sample.time for sample in streams]
    query = "SELECT stream_id, recipe_id FROM streams WHERE stream_id = ANY(%s) AND device_time BETWEEN %s AND %s"
    found = sql.fetch(query, [[sample.stream_id for sample in streams], min(times), max(times)])
    by_id = load({recipe_id for _, recipe_id in found})
    return {stream_id: by_id[recipe_id] for stream_id, recipe_id in found}
