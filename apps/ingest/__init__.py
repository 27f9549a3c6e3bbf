"""The device endpoint, which admits a packet, commits it and starts the chain."""
