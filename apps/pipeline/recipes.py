"""Works out each device's recipe from today's settings, and keeps recipes under a hash of their content."""

from collections import defaultdict
from collections.abc import Collection

import msgspec

from apps.core import ids, sql
from apps.devices.models import EnergyMode
from apps.pipeline.recipe import Profile, Recipe
from apps.telemetry import catalogue

# Weakest first, so that each row overrides those before it
ASSIGNED = """
    SELECT a.device_id, {columns} FROM {kind}_assignments a JOIN {table} t ON t.id = a.{key}
    WHERE a.is_active AND (a.device_id IS NULL OR a.device_id = ANY(%s))
    ORDER BY a.device_id IS NOT NULL, a.priority DESC, a.update_time, a.id
"""
PROFILES = ASSIGNED.format(
    columns='t.variable, t.id, t.gain, t."offset"', kind="calibration", table="calibration_profiles", key="profile_id"
)
FORMULAS = ASSIGNED.format(columns="t.variable, t.expression", kind="synthesis", table="synthesis_rules", key="rule_id")
CACHED = 20_000

_cache: dict[int, Recipe] = {}  # an id stands for its content, so an entry is never stale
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

    query = "SELECT device_id, coalesce(ct_ratio, 1), energy_mode FROM devices WHERE device_id = ANY(%s)"
    return {
        device_id: Recipe(
            ct_ratio,
            is_counter=energy_mode == EnergyMode.COUNTER,
            profiles=profiles[None] | profiles[device_id],
            formulas=tuple(sorted((formulas[None] | formulas[device_id]).items())) if formulas[device_id] else common,
        )
        for device_id, ct_ratio, energy_mode in sql.fetch(query, [devices])
    }


def pin(device_ids: Collection[str]) -> dict[str, int]:
    """The id of each device's current recipe, which is stored if it is new."""
    contents = {
        device: msgspec.json.encode(recipe, order="deterministic") for device, recipe in current(device_ids).items()
    }
    pinned = {device_id: ids.content_id(content) for device_id, content in contents.items()}
    stored = {found for (found,) in sql.fetch("SELECT id FROM recipes WHERE id = ANY(%s)", [list(pinned.values())])}
    if new := {
        pinned[device]: content.decode() for device, content in contents.items() if pinned[device] not in stored
    }:
        sql.execute(
            "INSERT INTO recipes (id, content) SELECT id, content::jsonb"
            " FROM unnest(%s::int8[], %s::text[]) AS new(id, content) ORDER BY id ON CONFLICT DO NOTHING",
            sql.columns(new.items()),
        )
    return pinned


def load(recipe_ids: Collection[int]) -> dict[int, Recipe]:
    if len(_cache) > CACHED:
        _cache.clear()
    if missing := list(set(recipe_ids) - _cache.keys()):
        shared: dict[object, tuple[tuple[str, str], ...]] = {}
        for recipe_id, content in sql.fetch("SELECT id, content::text FROM recipes WHERE id = ANY(%s)", [missing]):
            recipe = _decode(content)
            formulas = shared.setdefault(recipe.formulas, recipe.formulas)  # most devices have the same
            _cache[recipe_id] = msgspec.structs.replace(recipe, formulas=formulas)
    return {recipe_id: _cache[recipe_id] for recipe_id in recipe_ids}
