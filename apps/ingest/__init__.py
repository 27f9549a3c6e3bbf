"""The devices' door: admits a packet, commits it and starts the chain."""
