"""The benchmark and the chaos run. Each starts a Qapu of its own; a running Qapu imports none of this."""
