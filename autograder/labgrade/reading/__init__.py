"""From whatever was handed in to the statements that each exercise needs."""
