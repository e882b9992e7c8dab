"""Plain data: the course's settings, what a release says, and what grading found."""
