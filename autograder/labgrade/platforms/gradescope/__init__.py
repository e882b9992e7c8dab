"""All that is particular to Gradescope: its bundle, results, dates and export."""
