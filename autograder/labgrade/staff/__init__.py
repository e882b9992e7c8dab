"""Staff commands: release, audit and packaging."""
