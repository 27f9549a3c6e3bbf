"""`qapu chaos`: the same packets with and without faults must leave the same record.

docs/contributors/chaos.md gives the method.
"""
