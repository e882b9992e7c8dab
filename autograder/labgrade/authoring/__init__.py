"""From an assignment's source to its release, audit and handout."""
