"""What a reader is told about a result (feedback.py), and the views that format it."""
