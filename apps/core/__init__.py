"""What every app stands on: events and the outbox, ids, locks, and access to PostgreSQL and Redis."""
