"""Other systems' formats, each in one place."""
