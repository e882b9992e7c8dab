"""The processes in which students' code runs, and what passes in and out of them."""
