"""The benchmark. `qapu bench` runs it in a scratch home; docs/contributors/benchmark.md gives the method."""
