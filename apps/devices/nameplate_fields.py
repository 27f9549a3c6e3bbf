"""The name and unit of each built-in field of a nameplate."""

from django.utils.translation import gettext_lazy as _

NAMEPLATE_FIELDS = {
    "rated_current_a": (_("Rated current"), "A"),
    "rated_power_kw": (_("Rated power"), "kW"),
    "rated_power_kva": (_("Rated power"), "kVA"),
    "rated_voltage_v": (_("Rated voltage"), "V"),
    "rated_flow_m3h": (_("Rated flow"), "m³/h"),
    "rated_head_m": (_("Rated head"), "m"),
    "total_head_m": (_("Total head"), "m"),
    "lift_m": (_("Lift"), "m"),
    "sensor_depth_m": (_("Sensor depth"), "m"),
    "gauge_height_m": (_("Gauge height"), "m"),
    "primary_a": (_("Primary current"), "A"),
    "secondary_a": (_("Secondary current"), "A"),
}
