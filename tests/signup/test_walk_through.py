import re
import shlex
from string import Template

from rest_framework.test import APIClient

from apps.accounts.models import User
from qapu_project.home import ROOT
from tests.support.farm import PASSWORD
from tests.support.field import OFF, RUNS


def test_the_docs_walk_through_runs_as_printed(qapu, field, handset, other_handset):
    pump = field.add_pump(OFF)
    pump.owner.user.authorities.all().delete()
    label = qapu.call("post", f"{pump.path}/claim-code")["code"]
    text = (ROOT / "docs" / "app-developers" / "app-walk-through.md").read_text().replace("\\\n", "")
    known, replies = {"QAPU": "", "PASSWORD": PASSWORD, "DEVICE": pump.id, "LABEL": label}, []
    for line in re.findall(r"^curl (?!-N).*", text, re.MULTILINE):
        _, path, *options = shlex.split(Template(line).substitute(known, SMS_CODE=replies and handset.last_code()))
        pairs = list(zip(options[::2], options[1::2], strict=True))
        headers = dict(value.split(": ") for option, value in pairs if option == "-H")
        body = dict(pairs).get("--json")
        response = APIClient().generic("POST" if body else "GET", path, body or "", "application/json", headers=headers)
        assert response.status_code < 300, (line, response.getvalue())
        replies.append(response.json() if response.get("Content-Type") == "application/json" else {})
        known |= {name: replies[-1][key] for name, key in (("TOKEN", "token"), ("COMMAND", "id")) if key in replies[-1]}
        field.run()
        pump.send_status(RUNS if pump.received == ["start"] else OFF)
        qapu.wait(minutes=1)
    assert len(replies) == 12
    assert pump.received[:2] == ["start", "stop"]
    assert replies[8]["status"] == "acked"
    assert len(other_handset.texts()) == 1
    assert not User.objects.get(pk=replies[1]["id"]).is_active
