"""Feeds a project's data to its partners: by webhook, API or message queue."""
