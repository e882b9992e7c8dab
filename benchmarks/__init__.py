"""labgrade beside other graders, on the course's own assignments. `make bench` runs it."""
