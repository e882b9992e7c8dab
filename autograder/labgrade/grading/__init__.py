"""Takes one submission through an assignment's tests."""
