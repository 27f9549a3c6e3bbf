import hashlib
import io
import json
import os
import tarfile
from dataclasses import replace

import pytest

from qapu_project.launcher import programs
from qapu_project.launcher.folders import scratch_home
from qapu_project.launcher.messages import LaunchError


def script(version):
    return f"#!/bin/sh\necho Imaginary server v={version}\n".encode()


def place(folder, version):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "imaginary").write_bytes(script(version))
    (folder / "imaginary").chmod(0o755)
    return folder / "imaginary"


def no_debian(prefix):
    pass


SERVER = programs.Software("Imaginary", ("imaginary",), 6, "nowhere", "imaginary", "imaginary-server", no_debian)


@pytest.fixture
def home():
    with scratch_home() as made:
        yield made


@pytest.fixture
def channel(tmp_path, monkeypatch):
    """An empty conda channel in a folder, and a function that publishes the server there."""
    folder = tmp_path / "channel" / "noarch"
    folder.mkdir(parents=True)
    (folder / "repodata.json").write_text('{"packages": {}}')
    monkeypatch.setattr(programs, "CONDA_CHANNEL", folder.parent.as_uri())

    def publish():
        record = {"name": "imaginary", "version": "8.0", "build": "0", "build_number": 0, "subdir": "noarch"}
        files = {
            "bin/imaginary": script("8.0"),
            "info/files": b"bin/imaginary\n",
            "info/index.json": json.dumps(record).encode(),
        }
        package = folder / "imaginary-8.0-0.tar.bz2"
        with tarfile.open(package, "w:bz2") as archive:
            for name, content in files.items():
                member = tarfile.TarInfo(name)
                member.size, member.mode = len(content), 0o755
                archive.addfile(member, io.BytesIO(content))
        record["sha256"] = hashlib.sha256(package.read_bytes()).hexdigest()
        (folder / "repodata.json").write_text(json.dumps({"packages": {package.name: record}}))

    return publish


def test_a_program_on_the_machine_comes_first_unless_it_is_too_old(home, channel, tmp_path, monkeypatch):
    channel()
    old, new = place(tmp_path / "old", "5.0"), place(tmp_path / "new", "7.2")
    monkeypatch.setenv("PATH", os.pathsep.join([str(old.parent), str(new.parent), os.environ["PATH"]]))
    assert programs.find(SERVER, home) == new
    assert programs.find(SERVER, home, version=5) == old


def test_then_conda_forges_build_is_installed_into_the_home(home, channel):
    channel()
    assert programs.find(SERVER, home).samefile(home.path / "programs" / "imaginary" / "bin" / "imaginary")


@pytest.mark.parametrize("is_root", [True, False])
def test_then_debians_if_we_are_root_and_otherwise_one_line_says_what_to_install(home, channel, monkeypatch, is_root):
    (home.path / "programs").mkdir()
    monkeypatch.setattr(programs, "can_use_apt", lambda _: is_root)
    server = replace(SERVER, install_from_debian=lambda prefix: place(prefix / "bin", "7.0"))
    if is_root:
        assert programs.find(server, home).name == "imaginary"
    else:
        with pytest.raises(
            LaunchError, match=r"install Imaginary 6 or newer \(on Debian: sudo apt install imaginary-server"
        ):
            programs.find(server, home)
