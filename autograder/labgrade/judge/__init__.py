"""The trusted side: pytest, the fixtures, expected values and diagnosis."""
