"""Commands on a schedule."""
