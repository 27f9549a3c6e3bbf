"""The `qapu` command: finds the servers, and starts and supervises every process."""
