import json
import subprocess

import pytest

from qapu_project.home import ROOT
from qapu_project.launcher.stack import QAPU
from tests.support.live import environment


@pytest.mark.slow
def test_each_kind_of_fault_leaves_what_a_run_without_faults_leaves():
    # Other tests share the cores, so the limit only has to tell late from never.
    command = [*QAPU, "chaos", "--packets=1000", "--faults=15", "--seed=3", "--limit=150"]
    done = subprocess.run(command, env=environment(), cwd=ROOT, capture_output=True, text=True)
    assert done.stdout.endswith("}\n"), done.stderr
    figures = json.loads(done.stdout.splitlines()[-1])
    assert figures["problems"] == [], done.stderr
    assert len(figures["faults"]) == 15
    assert figures["compactions"]["killed"] == 1
