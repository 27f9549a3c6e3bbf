import pytest
from django.core.exceptions import ValidationError
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx  # noqa: PT013

from apps.pipeline import formulas
from apps.pipeline.models import SynthesisAssignment, SynthesisRule


def derive(variable, expression, device=None):
    rule = SynthesisRule.objects.create(variable=variable, expression=expression)
    rule.assignments.create(device_id=device.id if device else None)


@pytest.mark.parametrize(
    ("payload", "derived"),
    [
        ({"VRMS": [460, 467, 450]}, {"VRMS_A": 459, "VRMS_IMB": approx(1.96, abs=0.005)}),
        ({"IRMS": [10, 10, 13]}, {"IRMS_A": 11, "IRMS_IMB": approx(18.18, abs=0.005)}),
        ({"VHarm": [4.6], "VFun": [230], "IHarm_T": 1, "IFun_T": 20}, {"VTHD_R": approx(2), "ITHD_T": 5}),
        ({"P": [1, 2, 3], "S": [2, 4, 6], "Q": [1, 1, 1]}, {"P_TOT": 6, "S_TOT": 12, "Q_TOT": 3, "PF_TOT": 0.5}),
        ({"RE_G": [1, 2, 3], "RE_L_TOT": 4}, {"RE_G_TOT": 6, "RE_G_DELTA": 6, "RE_L_DELTA": 4}),
        ({"AT": 25, "AH": 60}, {"AT_Dew": approx(16.7, abs=0.05)}),
    ],
)
def test_the_built_in_formulas(device, payload, derived):
    device.send(**payload)
    assert {name: device.latest().get(name) for name in derived} == derived


@pytest.mark.parametrize(
    ("payload", "absent"),
    [({"P": [0, 0, 0], "S": [0, 0, 0]}, "PF_TOT"), ({"VRMS": [230, 231]}, "VRMS_A"), ({"AT": 20, "AH": 0}, "AT_Dew")],
)
def test_a_division_by_zero_or_a_missing_input_gives_no_value_and_no_error(qapu, device, payload, absent):
    device.send(**payload)
    assert absent not in device.latest()
    assert qapu.status()["completed"] == 1


def test_a_variable_that_the_packet_carries_is_not_derived(device):
    device.send(P=[1, 1, 1, 1, 10], S=[5, 5, 10])
    assert device.series("P_TOT") == [10]
    assert device.series("PF_TOT") == [0.5]


def test_formulas_build_on_each_other_and_on_the_energy_used_whatever_their_names(device):
    derive("zcost", "ae_delta * 2.5")
    derive("ACOST", "ZCOST + 1 if watt_r > 0 else 0")
    device.send(AE=[1, 1, 2], P=[5])
    assert device.series("zcost") == [10]
    assert device.series("ACOST") == [11]


def test_a_devices_own_formula_beats_the_built_in_one(qapu, device):
    other = qapu.add_device()
    derive("AE_TOT", "AE_R * 3", device)
    for each in (device, other):
        each.send(AE=[1, 2, 4])
    assert device.used() == 3
    assert other.used() == 7


def test_a_built_in_formula_can_be_switched_off(device):
    SynthesisAssignment.objects.filter(rule__variable="VRMS_IMB").update(is_active=False)
    device.send(VRMS=[1, 2, 3])
    assert device.latest().keys() == {"VRMS_R", "VRMS_S", "VRMS_T", "VRMS_A"}


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("__import__('os').system('true')", "not allowed"),
        ("AT.real", "not allowed"),
        ("[x for x in AT]", "not allowed"),
        ("'a' * AT", "not allowed"),
        ("AT * 1,5", "decimal point"),
        ("AT ^ 2", "not allowed"),
        ("AT +", "not a formula"),
        ("sqrt(AT, AH)", "takes 1 arguments"),
        ("NOPE + 1", "Not in the variable dictionary: NOPE"),
        ("MINE + AT", "circle"),
        ("1 + 1", "at least one variable"),
        ("-" * 100 + "AT", "nested"),
        ("AT+" * 200 + "1", "500 characters"),
    ],
)
def test_a_formula_is_checked_on_save(db, expression, cause):
    with pytest.raises(ValidationError, match=cause):
        derive("MINE", expression)


def test_a_circle_through_the_energy_used_is_refused(db):
    with pytest.raises(ValidationError, match="circle"):
        derive("AE_TOT", "AE_DELTA")


@pytest.mark.parametrize(
    "expression", ["9 ** 9 ** 9 ** 9 * x", "(-x) ** 0.5", "exp(x * 1000)", "ln(-x)", "x % 0", "1e99 * 1e99 * x"]
)
def test_arithmetic_without_an_answer_gives_no_value(expression):
    assert formulas.parse(expression)({"x": 2.0}) is None


@given(st.lists(st.sampled_from([*"x1+-*/%(),<.'[]\0", "**", "max(", " if ", " else ", "1e400", "2j"]), max_size=12))
def test_any_text_is_a_formula_or_is_refused(pieces):
    try:
        formula = formulas.parse("".join(pieces))
    except ValueError:
        return
    assert isinstance(formula({"x": 3.0}), float | None)
