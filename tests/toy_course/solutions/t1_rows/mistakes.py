from labgrade.catalogue import Mistake

MISTAKES = [
    Mistake("centre", "This centres the columns.", {"dim=1": "dim=0"}),
    Mistake("hinge", "This is the mean, not the sum.", {".sum()": ".mean()"}),
]
