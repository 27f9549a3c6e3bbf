import pytest

pytest.register_assert_rewrite("tests.live.handover_races")
