"""The textbook gridworld as recorded numbers, for tests and pictures that need a right model."""

from collections.abc import Sequence

import numpy as np

Layout = Sequence[Sequence[str | float]]

CLASSIC: Layout = [
    [".", ".", ".", 1.0],
    [".", "#", ".", -1.0],
    [".", ".", ".", "."],
]
OPEN = [0, 1, 2, 4, 5, 7, 8, 9, 10]  # the states in which the choice of action matters

# A line for each state, a word for each action, and a hexadecimal digit for each next state:
# its probability in tenths, at noise 0.2.
_TENTHS = """
91.......... 18..1....... 11..8....... 9...1.......
181......... .28......... 181......... 82..........
.181........ ..18.1...... .1.1.8...... .81..1......
...........a ...........a ...........a ...........a
8...2....... 1...8..1.... ....2..8.... 1...8..1....
..8..11..... ..1...8..1.. .....11..8.. ..1..8...1..
...........a ...........a ...........a ...........a
....8..11... ....1..18... .......91... ....1..9....
.......181.. ........28.. .......181.. .......82...
.....8..1.1. .....1...18. ........181. .....1..81..
......8..11. ......1...9. .........19. ......1..81.
...........a ...........a ...........a ...........a
"""


def classic_mdp(living_reward: float = 0.0) -> tuple[np.ndarray, np.ndarray]:
    """Return the (12, 4, 12) transitions and rewards of `CLASSIC` at noise 0.2."""
    tenths = [int(digit, 16) for digit in "".join(_TENTHS.replace(".", "0").split())]
    transitions = np.reshape(tenths, (12, 4, 12)) / 10
    rewards = np.zeros_like(transitions)
    rewards[OPEN], rewards[3], rewards[6] = living_reward, 1.0, -1.0
    return transitions, rewards
