"""How each grader is set up, run and asked for its verdict."""
