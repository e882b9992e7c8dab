"""Compares the grader with IPython, on notebooks that are generated from students' habits.

| labs.py | the released notebooks, with a right and a wrong answer to each exercise |
| habits/ | the habits, as templates; catalogue.py reads them and describes their format |
| generator.py | from a seed to a notebook |
| oracle.py | what IPython makes of a notebook |
| comparison.py | what the grader makes of it, and whether the two agree |
"""
