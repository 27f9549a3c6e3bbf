"""Statements: `water` and `energy` work out their content, `issuing` numbers it, and `pdf` and `xlsx` show it."""
