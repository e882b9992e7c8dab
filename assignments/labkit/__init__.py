"""Given code for the notebooks: data, models that are not exercises, training loops and plots.

Modules import matplotlib and tqdm inside their functions, so that grading never pays for them.
"""
