"""Grade a whole class. See docs/class.md."""
