from types import SimpleNamespace

import pytest

from apps.accounts.models import Project
from apps.devices.models import Site
from tests.support.farm import TARIFF, install

(VERSION,) = TARIFF["versions"]


@pytest.fixture
def coop(qapu):
    """A project with its admin. `add_well` gives it a pump of theirs, at a site with a tariff of these versions."""
    project, manager = Project.objects.create(name="Cooperative"), qapu.add_person()
    project.members.create(user=manager.user, role="admin")

    def add_well(*versions, owner=manager, since="2025-01-01", **fields):
        device = install(qapu, owner, since, project=project.pk, **fields)
        tariff = {"name": "Farm", "versions": [VERSION | version for version in versions or [{}]]}
        terms = {"tariff": qapu.call("post", "/v1/tariffs", tariff)["id"], "power_kva": "100"}
        owner.call("post", f"{device.site_path}/contracts", terms)
        Site.objects.filter(pk=device.site, owner=manager.user).update(project=project)
        return device

    def add_person(role):
        person = qapu.add_person()
        project.members.create(user=person.user, role=role)
        return person

    path = f"/v1/projects/{project.pk}"
    return SimpleNamespace(project=project, manager=manager, path=path, add_well=add_well, add_person=add_person)
