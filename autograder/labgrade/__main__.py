"""`python -m labgrade`. `make` runs this folder by its path instead, which nothing can shadow."""

import sys

if __name__ == "__main__":
    # Python has put the current folder or this one first, and a student may have a random.py.
    if not (sys.flags.isolated or getattr(sys.flags, "safe_path", False)):
        del sys.path[0]
    from labgrade.cli import run

    run()
