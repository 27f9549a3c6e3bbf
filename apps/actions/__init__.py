"""Turns a rule group's trigger or reset into steps: messages, webhooks and commands."""
