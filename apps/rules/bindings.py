"""Which groups watch which devices."""

from collections import defaultdict
from collections.abc import Collection

from apps.core import sql
from apps.rules.transitions import Condition, Group

BINDINGS = """(
    SELECT s.device_id, b.rulegroup_id AS group_id FROM rule_group_stations b JOIN stations s ON s.id = b.station_id
    UNION ALL SELECT d.device_id, g.id FROM devices d JOIN rule_groups g USING (project_id)
    UNION ALL SELECT d.device_id, g.id FROM devices d, rule_groups g WHERE g.all_devices
) bindings"""
# OFFSET 0 keeps the planner to index probes. For a batch's devices it would else read a large fleet's whole tables.
OF_DEVICES = f"""
    SELECT own.* FROM unnest(%(devices)s::varchar[]) k(id),
    LATERAL (SELECT * FROM {BINDINGS} WHERE device_id = k.id OFFSET 0) own
"""
GROUP_COLUMNS = Group.__struct_fields__[: Group.__struct_fields__.index("is_protection")]
GROUPS_WITH_RULES = f"""
    SELECT {", ".join(f"g.{name}" for name in GROUP_COLUMNS)},
           EXISTS (SELECT FROM action_steps s WHERE (s.group_id, s.command_id, s."on") = (g.id, 'stop', 'trigger')),
           {", ".join(f"r.{name}" for name in Condition.__struct_fields__)}
    FROM rule_groups g JOIN rules r ON r.group_id = g.id
    WHERE g.is_active AND g.id = ANY(%(ids)s) AND r.group_id = ANY(%(ids)s)
    ORDER BY r.priority, r.id
"""


def groups_of(device_ids: Collection[str]) -> dict[str, list[Group]]:
    """Each device's active groups, in order of priority."""
    bound = set(sql.fetch(OF_DEVICES, {"devices": list(device_ids)}))
    if not bound:
        return defaultdict(list)
    width = len(GROUP_COLUMNS) + 1  # A row has the group's columns, then `is_protection`, and then one rule's columns.
    conditions = defaultdict(list)
    for row in sql.fetch(GROUPS_WITH_RULES, {"ids": list({group_id for _, group_id in bound})}):
        conditions[row[:width]].append(Condition(*row[width:]))
    groups = {fields[0]: Group(*fields, conditions=rules) for fields, rules in conditions.items()}  # type: ignore[misc]
    found = defaultdict(list)
    for device_id, group_id in bound:
        if group_id in groups:
            found[device_id].append(groups[group_id])
    for listed in found.values():
        listed.sort(key=lambda group: (group.priority, group.id))
    return found
