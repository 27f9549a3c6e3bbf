"""What nearly every app uses: events and the outbox, ids, locks, and access to PostgreSQL and Redis."""
