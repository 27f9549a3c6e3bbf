from apps.rules.models import RuleGroup

STOP = [{"channel": "command", "command": "stop"}]


def add_motor(coop, amps):
    device = coop.add_well()
    motor = {"type": "motor", "device": device.id, "nameplate": {"rated_current_a": amps}}
    coop.manager.call("post", f"{device.site_path}/equipment", motor)
    return device


def use(coop, name, person=None, **body):
    reply = (person or coop.manager).call("post", f"/v1/rule-templates/{name}", {"project": coop.project.pk, **body})
    return {row["device_id"]: (row["status"], row["limit"]) for row in reply["results"]}


def test_each_motor_gets_its_own_limit_and_only_once(qapu, coop):
    small, large, unknown = add_motor(coop, 50), add_motor(coop, 200), coop.add_well()
    mast = qapu.add_device(project=coop.project.pk)
    mast.send(AT=20)
    limits = {small.id: 55, large.id: 220}

    def expected(status):
        return {key: (status, limit) for key, limit in limits.items()} | {unknown.id: ("no_nameplate", None)}

    assert use(coop, "over_current", actions=STOP, is_active=False) == expected("created")
    assert use(coop, "over_current", actions=STOP) == expected("activated")
    assert use(coop, "over_current", actions=STOP) == expected("exists")
    assert use(coop, "over_current", coop.add_person("admin"), actions=STOP) == expected("exists")
    assert use(coop, "over_current", actions=STOP, limit=80) == {
        small.id: ("differs", 80),
        large.id: ("differs", 80),
        unknown.id: ("created", 80),
    }
    stopping = RuleGroup.objects.filter(is_active=True, actions__command="stop", rules__variable="IRMS_R")
    assert sorted(stopping.values_list("stations__device", "rules__threshold")) == sorted(
        (limits | {unknown.id: 80}).items()
    )
    assert use(coop, "dry_running")[small.id] == ("created", 30)
    assert use(coop, "frost") == {mast.id: ("created", 2)}


def test_it_takes_either_devices_or_a_project_that_the_caller_manages(coop):
    device, path = coop.add_well(), "/v1/rule-templates/lost_phase"
    for body in ({}, {"project": coop.project.pk, "devices": [device.id]}):
        assert "either devices or a project" in coop.manager.api.post(path, body).json()["message"]
    assert coop.add_person("operator").api.post(path, {"project": coop.project.pk}).status_code == 400
    assert not RuleGroup.objects.exists()


def test_reactive_limits_follow_each_sites_contract(qapu, coop):
    limits = [{"reactive_limits": [{"from_kva": 0, "lagging_pct": pct, "leading_pct": 15}]} for pct in (20, 33)]
    strict, lenient = map(coop.add_well, limits)
    homeless = qapu.add_device(project=coop.project.pk)
    assert use(coop, "reactive_energy") == {
        strict.id: ("created", 90),
        lenient.id: ("created", 90),
        homeless.id: ("not_applicable", None),
    }
    assert RuleGroup.objects.count() == 2
