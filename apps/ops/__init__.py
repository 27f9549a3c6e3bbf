"""Running Qapu: first start, monitoring, retention, the simulator and the generated docs."""
