# ruff: noqa: F401
from apps.automation.models.automations import Automation
from apps.automation.models.conditions import MAX_CONDITIONS, SkipCondition
from apps.automation.models.runs import AutomationRun, Skip
