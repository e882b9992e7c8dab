"""From an upload to the statements of a notebook. Nothing here runs a student's code."""
