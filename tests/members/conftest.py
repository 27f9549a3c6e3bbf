from types import SimpleNamespace

import pytest

from apps.accounts.models import Project
from tests.pumps.wells import Valley
from tests.support.field import OFF


@pytest.fixture
def field_class():
    return Valley


@pytest.fixture
def coop(qapu, field):
    """A project with an admin, and an idle pump that is assigned to two members."""
    project = Project.objects.create(name="Ova")
    path = f"/v1/projects/{project.pk}"
    well = field.add_pump(OFF, project=project.pk, rest_sec=0)
    manager, ali, ayse = (qapu.add_person(first_name=name, language="en") for name in ("Müdür", "Ali", "Ayşe"))
    project.members.create(user=manager.user, role="admin")
    for member in (ali, ayse):
        member.membership = project.members.create(user=member.user, role="member")
        body = {"user": member.user.pk, "device_id": well.id}
        member.assignment = f"{path}/assignments/{manager.call('post', f'{path}/assignments', body)['id']}"
    return SimpleNamespace(project=project, path=path, well=well, manager=manager, ali=ali, ayse=ayse)
