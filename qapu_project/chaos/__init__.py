"""`qapu chaos`: the same packets with and without faults must leave the same record. docs/chaos.md gives the method."""
