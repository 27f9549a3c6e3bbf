"""Tariffs, what energy costs, reactive limits, and a site's income and expenses."""
