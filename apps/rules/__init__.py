"""Alarm rules: their state, and the events that they raise."""
