"""Bring a student's course folder up to a new handout, and carry their work into its notebooks."""
