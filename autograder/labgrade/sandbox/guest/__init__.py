"""Runs in a worker beside the student's code, so nothing that it says is trusted."""
