"""The trusted side: starts workers, confines them and holds them to their limits."""
