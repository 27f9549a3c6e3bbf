"""The inventory: devices, their tokens, modems, SIMs and firmware, and who may use them."""
