"""The built-in formulas. An operator's own, for the same variable, wins by its lower priority."""

from apps.pipeline.models import SynthesisAssignment, SynthesisRule
from apps.telemetry.catalogue import ENERGIES, PHASES

PRIORITY = 1000
BUILT_IN = {
    **{f"{name}_A": f"mean({name}_R, {name}_S, {name}_T)" for name in ("VRMS", "IRMS")},
    **{f"{name}_IMB": f"imbalance({name}_R, {name}_S, {name}_T)" for name in ("VRMS", "IRMS")},
    **{f"{name}THD{phase}": f"100 * {name}Harm{phase} / {name}Fun{phase}" for name in "VI" for phase in PHASES},
    **{f"{name}_TOT": f"{name}_R + {name}_S + {name}_T" for name in ("P", "Q", "S", *ENERGIES)},
    "PF_TOT": "P_TOT / S_TOT",
    "AT_Dew": "dew_point(AT, AH)",
}


def add() -> None:
    present = set(SynthesisRule.objects.filter(is_built_in=True).values_list("variable", flat=True))
    rules = SynthesisRule.objects.bulk_create(
        SynthesisRule(variable=variable, expression=expression, is_built_in=True)
        for variable, expression in BUILT_IN.items()
        if variable not in present
    )
    SynthesisAssignment.objects.bulk_create(SynthesisAssignment(rule=rule, priority=PRIORITY) for rule in rules)
