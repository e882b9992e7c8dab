"""A result as a terminal, a notebook or Gradescope shows it."""
