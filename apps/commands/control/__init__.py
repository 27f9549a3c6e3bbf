"""Pump control, without Django or a clock.

`state` is what is wanted of a pump and what it last reported. `changes` records what happens to it: requests, packets,
answers and handovers. After each of those, `decide` says which commands and notices are due.
docs/operators/pumps.md describes the same rules for users.
"""
