import os
import tarfile

import pytest

from qapu_project.launcher import backup, programs
from qapu_project.launcher.folders import scratch_home
from qapu_project.launcher.messages import LaunchError
from tests.upgrade.releases import RELEASES


@pytest.fixture
def home(monkeypatch, tmp_path):
    """Nothing can be installed into it."""
    monkeypatch.setattr(programs, "CONDA_CHANNEL", (tmp_path / "no channel").as_uri())
    monkeypatch.setattr(programs, "can_use_apt", lambda _: False)
    monkeypatch.delenv("DATABASE_URL", raising=False)
    with scratch_home() as made:
        monkeypatch.setattr(backup.Home, "configured", lambda: made)
        yield made


def test_a_released_backup_shows_its_version_in_its_dump(tmp_path):
    backup._unpack(RELEASES["0.1.0"].backup, str(tmp_path))
    assert backup._version_of(tmp_path) == 15


def test_a_server_that_can_read_the_backup_is_chosen_over_an_older_one_that_comes_first(home, monkeypatch):
    for version in (99, 97):
        server = home.path / str(version) / "postgres"
        server.parent.mkdir()
        server.write_text(f"#!/bin/sh\necho 'postgres (PostgreSQL) {version}.1'\n")
        server.chmod(0o755)
        monkeypatch.setenv("PATH", str(server.parent), prepend=os.pathsep)
    monkeypatch.setattr(programs, "postgres_can_reach", lambda _: True)
    assert [backup._version_that_reads(made_by, home) for made_by in (15, 97, 98)] == [97, 97, 99]


def test_without_such_a_server_the_restore_says_which_is_needed_and_leaves_the_home_empty(home, tmp_path):
    with tarfile.open(tmp_path / "backup", "w:gz") as archive:
        for name, text in [(backup.VERSION, "99\n"), (backup.DUMP, "PGDMP")]:
            (tmp_path / name).write_text(text)
            archive.add(tmp_path / name, name)
    with pytest.raises(LaunchError, match="PostgreSQL 99 made this backup; install PostgreSQL 99 or newer"):
        backup.restore([str(tmp_path / "backup")])
    assert not home.has_database
    assert not home.restoring.exists()
