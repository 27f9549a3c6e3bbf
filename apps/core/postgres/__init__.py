"""Django's PostgreSQL backend, taught to create partitioned tables."""
