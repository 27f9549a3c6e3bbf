"""Pings SIMs, and keeps the state of each connection."""
