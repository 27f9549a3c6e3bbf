"""The rules of pump control, without Django or a clock. docs/operators/pumps.md describes them for users.

`state` holds what is wanted of a pump and what it last reported. `changes` records requests, packets, answers and
handovers in that state. After each change, `Controller.reconcile` asks `decide` which commands and events are due.
"""
