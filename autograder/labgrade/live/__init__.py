"""`check` in a notebook: the public tests, on a running kernel's own objects."""
