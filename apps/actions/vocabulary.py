"""The words in which a notification describes a rule's reading. Short words have a context, as the admin's differ."""

from django.utils.translation import pgettext_lazy

QUANTITIES = {
    "VRMS": pgettext_lazy("message", "voltage"),
    "IRMS": pgettext_lazy("message", "current"),
    "P": pgettext_lazy("message", "power"),
    "PF": pgettext_lazy("message", "power factor"),
    "FQ": pgettext_lazy("message", "frequency"),
    "VRMS_IMB": pgettext_lazy("message", "voltage imbalance"),
    "IRMS_IMB": pgettext_lazy("message", "current imbalance"),
    "AE_DELTA": pgettext_lazy("message", "energy used"),
    "RE_G_DELTA": pgettext_lazy("message", "lagging reactive energy"),
    "RE_L_DELTA": pgettext_lazy("message", "leading reactive energy"),
    "AT": pgettext_lazy("message", "air temperature"),
    "AH": pgettext_lazy("message", "air humidity"),
    "WS": pgettext_lazy("message", "wind speed"),
    "RA": pgettext_lazy("message", "rain"),
    "B_SOC": pgettext_lazy("message", "battery charge"),
    "PCB_T": pgettext_lazy("message", "board temperature"),
    "WPIN": pgettext_lazy("message", "inlet pressure"),
    "WPOUT": pgettext_lazy("message", "outlet pressure"),
    "WFOUT": pgettext_lazy("message", "outlet flow"),
    "WATER_DELTA": pgettext_lazy("message", "water lifted"),
    "WL": pgettext_lazy("message", "water level"),
}
PARTS = {
    "R": pgettext_lazy("message", "phase R"),
    "S": pgettext_lazy("message", "phase S"),
    "T": pgettext_lazy("message", "phase T"),
    "A": pgettext_lazy("message", "average"),
    "TOT": pgettext_lazy("message", "total"),
}
PERIODS = {
    "1d": pgettext_lazy("message", "today"),
    "1w": pgettext_lazy("message", "this week"),
    "1m": pgettext_lazy("message", "this month"),
}
STATISTICS = {
    "count": pgettext_lazy("message", "readings"),
    "min": pgettext_lazy("message", "lowest"),
    "max": pgettext_lazy("message", "highest"),
    "mean": pgettext_lazy("message", "mean"),
    "sum": pgettext_lazy("message", "sum"),
    "percent": pgettext_lazy("message", "of active energy"),
    "first": pgettext_lazy("message", "first"),
    "last": pgettext_lazy("message", "last"),
}
# What a bit of STATUS means, by its number and its value
BIT_STATES = {
    0: (pgettext_lazy("message", "the pump is off"), pgettext_lazy("message", "the pump runs")),
    1: (pgettext_lazy("message", "phase R is lost"), pgettext_lazy("message", "phase R is present")),
    2: (pgettext_lazy("message", "phase S is lost"), pgettext_lazy("message", "phase S is present")),
    3: (pgettext_lazy("message", "phase T is lost"), pgettext_lazy("message", "phase T is present")),
    5: (pgettext_lazy("message", "no thermal relay fault"), pgettext_lazy("message", "thermal relay fault")),
    6: (pgettext_lazy("message", "no motor protection fault"), pgettext_lazy("message", "motor protection fault")),
}
COMMANDS = {
    "start": pgettext_lazy("message", "start"),
    "stop": pgettext_lazy("message", "stop"),
    "restart": pgettext_lazy("message", "restart"),
}
