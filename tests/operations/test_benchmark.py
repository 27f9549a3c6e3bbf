import math
import os
import subprocess
import sys

import pytest

from qapu_project.home import ROOT
from qapu_stress.benchmark.figures import Figures


@pytest.mark.parametrize(
    ("seconds", "misses"),
    [
        (2, []),
        (2.01, ["stop_s: 2.01 is over 2"]),
        (math.inf, ["stop_s: a stop did not arrive"]),
        (-3, ["stop_s: a stop arrived before it was due"]),
    ],
)
def test_a_late_early_or_lost_stop_is_a_miss(seconds, misses):
    figures = Figures()
    figures.at_most("stop_s", seconds, 2)
    assert figures.values == {"stop_s": None if seconds == math.inf else seconds}
    assert figures.misses == misses


def test_one_pump_that_was_not_stopped_is_a_miss():
    figures = Figures()
    figures.at_least("stopped", 999, 1000)
    assert figures.misses == ["stopped: 999 is under 1000"]


def test_only_the_benchmarks_workers_register_its_empty_task(tmp_path):
    def registered_tasks(settings):
        code = "from qapu_project.celery import app; app.loader.import_default_modules(); print(*app.tasks)"
        environment = {"QAPU_HOME": str(tmp_path), "DJANGO_SETTINGS_MODULE": settings, "CELERY_SKIP_CHECKS": "1"}
        output = subprocess.check_output(
            [sys.executable, "-c", code], env=os.environ | environment, cwd=ROOT, text=True
        )
        return set(output.split())

    production = registered_tasks("qapu_project.settings")
    benchmark = registered_tasks("qapu_stress.benchmark.settings")
    assert benchmark - production == {"qapu_stress.benchmark.tasks.do_nothing"}
    operations = {name for name in production if name.startswith("apps.ops.")}
    assert operations == {"apps.ops.tasks.expire", "apps.ops.tasks.run_command"}
