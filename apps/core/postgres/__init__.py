"""Django's PostgreSQL backend, with partitioned tables and a cheaper check of connections."""
