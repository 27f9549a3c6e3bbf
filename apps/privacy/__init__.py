"""The operator's terms, who has accepted them, and the export of a person's own data."""
