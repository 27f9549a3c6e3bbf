"""The benchmark. `qapu bench` runs it in a scratch home; docs/benchmark.md gives the method."""
