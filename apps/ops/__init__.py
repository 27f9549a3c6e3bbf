"""Tools for whoever runs Qapu: first start, the benchmark and the generated docs."""
