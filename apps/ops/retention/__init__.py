"""How long rows are kept: short-lived ones expire, and the others are archived and then purged."""
