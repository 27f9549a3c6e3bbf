"""Running Qapu: first start, monitoring, retention, the simulator, the benchmark and the generated docs."""
