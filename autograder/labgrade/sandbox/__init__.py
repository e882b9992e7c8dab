"""Runs students' code in worker processes. `host` is trusted, and `guest` is not."""
