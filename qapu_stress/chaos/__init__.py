"""`qapu chaos` sends the same packets with and without faults. docs/contributors/chaos.md gives the method."""
