from labgrade.catalogue import Mistake

MISTAKES = [
    Mistake("scale", "An empty input gets through.", {"len(x) == 0": "False"}),
    Mistake("backward", "The gradient is averaged.", {".sum()": ".mean()"}),
    Mistake("Line", "The slope is negated.", {"self.w = w": "self.w = -w"}),
    Mistake("Line", "The slope is not used.", {"x, self.w": "x, 1"}),
    Mistake("best_lr", "The step is too short.", {"1 / _": "0.5 / _"}),
    Mistake("settings", "The step is too long.", {"1 / _": "2.5 / _"}),
    Mistake("fit", "It climbs.", {"w -=": "w +="}),
    Mistake("fit", "It takes a tenth of each step.", {"best_lr *": "best_lr / 10 *"}),
    Mistake("total", "It includes n.", {"n - 1": "n + 1"}),
    Mistake("total", "It is not halved.", {" // 2": ""}),
]
