import os
import shutil
import subprocess
import sys
import zipfile

import pytest

from qapu_project.home import ROOT


def test_the_deployment_check_is_clean_with_the_documented_settings(tmp_path):
    lines = (ROOT / "deploy" / "qapu.env").read_text().splitlines()
    documented = dict(line.split("=", 1) for line in lines if line and not line.startswith("#"))
    environment = {"PATH": os.environ["PATH"]} | documented | {"QAPU_HOME": str(tmp_path)}
    command = [sys.executable, "-m", "qapu_project.launcher", "check", "--deploy", "--fail-level=WARNING"]
    done = subprocess.run(command, env=environment, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0
    assert done.stderr == ""


@pytest.mark.slow
def test_the_wheel_has_every_template_style_sheet_translation_and_migration(tmp_path):
    for name in ("apps", "qapu_project", "qapu_stress"):
        shutil.copytree(ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns("__pycache__", "*.po"))
    wanted = {str(file.relative_to(tmp_path)) for file in tmp_path.rglob("*") if file.is_file()}
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, tmp_path)
    subprocess.run([sys.executable, "-m", "pip", "wheel", "-qq", "--no-deps", "."], cwd=tmp_path, check=True)
    assert wanted - set(zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist()) == set()
