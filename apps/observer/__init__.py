"""Follows each packet through the chain, resumes what has stalled, and records every run."""
