"""Follows each packet through the chain, resumes what stands still, and records every run."""
