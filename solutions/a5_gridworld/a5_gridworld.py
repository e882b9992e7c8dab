# %% [markdown]
# # Assignment 5: the gridworld MDP
# A robot stands in a small maze. One exit pays +1, another pays -1, and its wheels slip. Nobody
# will show it the way. What should it do?
#
# You will write that world down as a **Markov decision process** (MDP), solve it exactly in two
# ways, and reproduce the tables printed in the textbooks. Then you will take the model away and
# watch Q-learning find its way by trial and error. Everything is NumPy: this assignment's grader
# does not have PyTorch.
#
# | Part | You write |
# | --- | --- |
# | The world | `grid_mdp`, `Environment`, `rollout`, `discounted_returns` |
# | Planning with a model | `q_values`, `bellman_update`, `value_iteration`, `greedy_policy`, `policy_evaluation`, `policy_iteration` |
# | Learning without one | `epsilon_greedy`, `q_learning_update` |
#
# Fill in each stub, then run the `check` cell under it. The checks are the public tests, worth {{ public }}
# points. Hidden tests of the same statements, on other inputs, give the other {{ hidden }}. Staff mark the
# three written questions.

# %% tags=["setup"]
from labgrade import checker

check = checker("a5_gridworld")

# %%
import numpy as np

from labkit.gridworld import classic_mdp
from labkit.gridworld_plots import grids, plot_learning, plot_returns
from labkit.plots import show, show_reference
from labkit.runtime import budget, progress, seed_everything

# %% [markdown]
# ## A third kind of learning
# | | The data | The feedback | The goal |
# | --- | --- | --- | --- |
# | Supervised | fixed pairs $(x, y)$ | the right answer | predict $y$ from $x$ |
# | Unsupervised | fixed examples $x$ | none | find structure in $x$ |
# | Reinforcement | whatever the agent's own actions bring about | a number, the reward | act so as to collect the most reward |
#
# Four things make reinforcement learning hard.
#
# - **Feedback is evaluative.** A reward says how good an action was, not which action would have
#   been best. To find that out, the agent must try the others.
# - **Feedback is delayed.** The +1 arrives at the exit, but the turn that earned it came five steps
#   earlier. Which action gets the credit?
# - **The data is not stationary.** When the agent changes its behaviour, it visits other states,
#   so learning changes the very distribution that it learns from.
# - **The data is fleeting.** Experience arrives online, one step at a time, and a given situation
#   may never come round again.
#
# An MDP $(\mathcal S, \mathcal A, R, T, \gamma)$ states the problem precisely.
#
# | Symbol | Meaning | In code |
# | --- | --- | --- |
# | $\mathcal S$, $\mathcal A$ | the states and the actions | the integers below `S` and below `A` |
# | $T(s, a, s')$ | the probability of reaching $s'$ after action $a$ in state $s$ | `transitions`, (S, A, S) |
# | $R(s, a, s')$ | the reward for that step | `rewards`, (S, A, S) |
# | $\gamma$ | the discount: what a reward is worth if it comes one step later | `gamma`, from 0 to 1 |
#
# $T$ looks only at the present. That is the **Markov property**: the state holds all that the past
# can tell us about the future,
# $$p(s_{t+1} \mid s_t, a_t, s_{t-1}, a_{t-1}, \dots, s_0) = p(s_{t+1} \mid s_t, a_t).$$
# So the agent needs no memory. Its **policy** $\pi$ can be a table with one action for each state,
# which in code is an integer array of shape (S,).

# %% [markdown]
# ## The world
# Our grid is the one in Russell and Norvig's textbook and Pieter Abbeel's lectures. It is 4 wide
# and 3 high. Counting $(x, y)$ from 1 at the bottom left, as they do, it has a wall at (2, 2), an
# exit that pays +1 at (4, 3) and one that pays -1 at (4, 2).
#
# In code a *layout* is a list of rows **from the top**, indexed from 0 like any array. Each cell
# that is not a wall is a state, numbered in reading order. One more state, the *end state*, stands
# for "the game is over".

# %%
CLASSIC: list[list[str | float]] = [
    [".", ".", ".", 1.0],
    [".", "#", ".", -1.0],
    [".", ".", ".", "."],
]
START = 7  # the bottom left cell

# Actions 0 to 3 are north, east, south and west: (change of row, change of column).
MOVES = ((-1, 0), (0, 1), (1, 0), (0, -1))

# %%
figure, panels = grids(
    CLASSIC, ["the states", "where going north from 7 leads"], cell=0.7, end=True
)
panels[0].payoffs().numbers()
panels[1].values(classic_mdp()[0][START, 0], 1, blank_zeros=True).numbers().arrow(START, 0, True)
show(figure)

# %% [markdown]
# ## Exercise 1: the grid as an MDP (about 15 lines)
# The wheels slip. With probability $1 - \text{noise}$ the robot moves as planned. Otherwise it
# drifts at a right angle, to its left or to its right, with $\text{noise}/2$ each. A move into a
# wall or off the grid leaves it where it was.
#
# Arriving at an exit pays nothing special. The robot collects on the *next* step: in an exit cell
# every action pays the exit's reward and leads to the end state, which it never leaves and which
# pays nothing. Any step from an open cell pays the *living reward*, usually zero or a small cost.
#
# **By hand.** With noise 0.2, go north from state 7, the bottom left corner. The planned move
# reaches state 4 and a drift to the east reaches state 8. A drift to the west is blocked. So
# $T(7, N, 4) = 0.8$, $T(7, N, 8) = 0.1$ and $T(7, N, 7) = 0.1$. Now go south instead. Two of the
# three outcomes are blocked, so $T(7, S, 7) = 0.9$.


# %%
def grid_mdp(
    layout: list[list[str | float]], noise: float = 0.2, living_reward: float = 0.0
) -> tuple[np.ndarray, np.ndarray]:
    """Return `(transitions, rewards)` for a grid of any size. Both are (S, 4, S) floats.

    `layout[row][column]` is "." (open), "#" (a wall) or a float (an exit that pays it, even 0.0).
    The states are numbered for you below. The last, `end`, is the end state, so S = end + 1.

    - From an open cell, action a moves by MOVES[a] with probability 1 - noise, and to either side
      of that with noise / 2 each. A blocked move stays put. Every outcome pays `living_reward`.
    - From an exit, every action leads to the end state and pays the exit's reward, and no more.
    - From the end state, every action leads back to it and pays 0.

    Where a transition has probability 0, its reward may be any finite number.
    """
    cells = [(r, c) for r, line in enumerate(layout) for c, kind in enumerate(line) if kind != "#"]
    state_of = {cell: state for state, cell in enumerate(cells)}  # (row, column) -> state
    end = len(cells)
    ### BEGIN SOLUTION
    transitions = np.zeros((end + 1, 4, end + 1))
    rewards = np.zeros_like(transitions)
    transitions[end, :, end] = 1.0
    for (row, column), state in state_of.items():
        if layout[row][column] != ".":
            transitions[state, :, end] = 1.0
            rewards[state] = layout[row][column]
            continue
        rewards[state] = living_reward
        for action in range(4):
            for turn, probability in ((0, 1 - noise), (-1, noise / 2), (1, noise / 2)):
                down, right = MOVES[(action + turn) % 4]
                successor = state_of.get((row + down, column + right), state)
                # Several blocked moves can land on the same state, so their shares add up.
                transitions[state, action, successor] += probability
    return transitions, rewards
    ### END SOLUTION


# %%
check("grid_mdp")

# %% [markdown]
# ## Exercise 2: an environment (about 10 lines)
# A learning agent never sees $T$ and $R$. It sees an **environment**, which it can start and then
# step through, one action at a time:
# $$s_{t+1} \sim T(s_t, a_t, \cdot), \qquad r_t = R(s_t, a_t, s_{t+1}).$$
# We use the interface of Gymnasium, which most reinforcement learning libraries accept. It tells
# apart two ways for an episode to stop. *Terminated* means that the MDP reached its end.
# *Truncated* means that we ran out of patience, although the world would have gone on.
#
# **By hand.** `reset()` returns `(7, {})`. Then `step(0)`, north, returns
# `(4, 0.0, False, False, {})` eight times in ten, and has 7 or 8 in place of the 4 otherwise. From
# state 3, the +1 exit, any step returns `(11, 1.0, True, False, {})`.
#
# A NumPy generator's `choice` method draws from a distribution that you give it.


# %%
class Environment:
    """Simulate any finite MDP whose last state, S - 1, is its end state."""

    def __init__(
        self, transitions: np.ndarray, rewards: np.ndarray, start: int, max_steps: int = 100
    ) -> None:
        self.transitions = transitions  # (S, A, S)
        self.rewards = rewards  # (S, A, S)
        self.start = start
        self.max_steps = max_steps
        self.rng = np.random.default_rng()
        self.state = start
        self.steps = 0  # taken since the last reset

    def reset(self, seed: int | None = None) -> tuple[int, dict]:
        """Begin a new episode in the start state, and return `(state, {})`.

        Given a seed (0 is one too), replace `self.rng` by a generator with that seed.
        Given None, keep the generator, so that one seed fixes a whole series of episodes.
        """
        ### BEGIN SOLUTION
        if seed is not None:
            self.rng = np.random.default_rng(seed)
        self.state, self.steps = self.start, 0
        return self.state, {}
        ### END SOLUTION

    def step(self, action: int) -> tuple[int, float, bool, bool, dict]:
        """Take one step, and return `(next_state, reward, terminated, truncated, {})`.

        Draw the next state with `self.rng`. The reward is that of the transition that was drawn.
        `terminated` says whether the next state is the end state.
        `truncated` says whether this step brings the episode's length to `max_steps`.
        If that same step terminates the episode, `truncated` may be either.
        """
        ### BEGIN SOLUTION
        probabilities = self.transitions[self.state, action]  # (S,)
        successor = int(self.rng.choice(len(probabilities), p=probabilities))
        reward = float(self.rewards[self.state, action, successor])
        self.state = successor
        self.steps += 1
        terminated = successor == len(probabilities) - 1
        truncated = self.steps >= self.max_steps
        return successor, reward, terminated, truncated, {}
        ### END SOLUTION


# %%
check("Environment")

# %% [markdown]
# ## Exercise 3: play an episode (about 10 lines)
# Put a policy and an environment together and you get a **trajectory**, or *rollout*:
# $$s_0, a_0, r_0,\; s_1, a_1, r_1,\; \dots,\; s_{n-1}, a_{n-1}, r_{n-1},\; s_n,
#   \qquad a_t = \pi(s_t).$$
# **By hand.** The policy goes north, and then east along the top row. If the wheels never slip, the
# states are 7, 4, 0, 1, 2, 3, 11. The first five actions are 0, 0, 1, 1, 1, and the sixth is whatever
# the policy holds for the exit. The rewards are 0, 0, 0, 0, 0, 1. Six steps visit seven states.

# %%
figure, panels = grids(CLASSIC, ["an episode without a slip"], cell=0.7)
panels[0].payoffs().numbers().path([7, 4, 0, 1, 2, 3])
show(figure)


# %%
def rollout(
    env: "Environment", policy: np.ndarray, seed: int | None = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Reset `env` once, with `seed`, and follow `policy` until it terminates or is truncated.

    `policy` is (S,) and holds the action for each state. For an episode of n steps, return
    `(states, actions, rewards)`: (n + 1,) integers from the first state to the last, (n,) integers
    and (n,) floats. Use only `env.reset` and `env.step`: the tests bring their own environment.
    """
    ### BEGIN SOLUTION
    state, _ = env.reset(seed=seed)
    states, actions, rewards = [state], [], []
    while True:
        action = int(policy[state])
        state, reward, terminated, truncated, _ = env.step(action)
        states.append(state)
        actions.append(action)
        rewards.append(reward)
        if terminated or truncated:
            return np.array(states), np.array(actions), np.array(rewards)
    ### END SOLUTION


# %%
check("rollout")

# %% [markdown]
# ## Exercise 4: discounted returns (about 6 lines)
# The agent does not want the largest next reward. It wants the largest **return**, the sum of all
# the rewards still to come, with the later ones discounted:
# $$G_t = r_t + \gamma\, r_{t+1} + \gamma^2 r_{t+2} + \dots + \gamma^{n-1-t}\, r_{n-1}.$$
# A discount below 1 keeps an endless sum finite, and makes sooner better than later. As a rule of
# thumb, the agent looks $1 / (1 - \gamma)$ steps ahead.
#
# **By hand.** With rewards $(1, 0, 2, 4)$ and $\gamma = 0.5$, $G_0 = 1 + 0 + 0.5 + 0.5 = 2$. All
# four returns are $(2, 2, 4, 4)$. How does each follow from the one after it? That relation is the
# seed of everything below.


# %%
def discounted_returns(rewards: np.ndarray, gamma: float) -> np.ndarray:
    """Return G_t for every step t of one episode.

    `rewards` is (n,), integers or floats, and n may be in the hundreds. The result is (n,) floats.
    `gamma` is anything from 0 to 1, both included. Leave `rewards` unchanged.
    """
    ### BEGIN SOLUTION
    returns = np.zeros(len(rewards))
    future = 0.0
    for t in reversed(range(len(rewards))):
        future = rewards[t] + gamma * future
        returns[t] = future
    return returns
    ### END SOLUTION


# %%
check("discounted_returns")

# %% [markdown]
# ### Experiment: two routes of the same length
# Both policies below reach the +1 exit in five moves, if nothing slips. One goes over the wall and
# the other under it. **Predict** which earns more, then play 2,000 episodes of each.
#
# This takes about a second.

# %%
ROUTES = {
    "over the wall": np.array([1, 1, 1, 0, 0, 0, 0, 0, 3, 0, 3, 0]),
    "under the wall": np.array([1, 1, 1, 0, 2, 0, 0, 1, 1, 0, 3, 0]),
}

if check.ready("grid_mdp", "Environment", "rollout", "discounted_returns"):
    maze = Environment(*grid_mdp(CLASSIC), start=START)
    maze.reset(seed=seed_everything())
    route_returns = {}
    for route_name, route in ROUTES.items():
        episodes = [rollout(maze, route) for _ in progress(range(budget(2000)), route_name)]
        route_returns[route_name] = np.array([discounted_returns(r, 0.9)[0] for *_, r in episodes])
    show(plot_returns(CLASSIC, ROUTES, route_returns), "a5_routes")
else:
    show_reference("a5_routes")

# %% [markdown]
# A healthy result has a spread of returns for each policy, with means near 0.49 and 0.36.

# %% [markdown]
# ## Planning with a model
# Returns are random, so we rank policies by the *expected* return. The **value** of a state under
# a policy is $V^\pi(s) = \mathbb E[G_0 \mid s_0 = s]$, and the optimal value $V^*(s)$ is the most
# that any policy achieves from $s$. In a finite discounted MDP, one policy $\pi^*$ achieves it in
# every state at once. Our grid has $4^9 = 262{,}144$ ways to fill its open cells with arrows, and we
# will find the best without trying them all.
#
# From here on your functions must work for **any finite MDP**: any number of states and actions,
# rewards that depend on all of $s$, $a$ and $s'$, and perhaps no end state at all.
#
# ## Exercise 5: look one step ahead (about 2 lines)
# Suppose that we have an estimate $V$ of what each state is worth. An action is then worth its
# reward plus the discounted value of where it leads, averaged over where it may lead:
# $$Q(s, a) = \sum_{s'} T(s, a, s')\,\big[R(s, a, s') + \gamma\, V(s')\big].$$
# **By hand.** Let $V$ be +1 and -1 at the two exits and 0 elsewhere, with $\gamma = 0.9$ and no
# living reward. In state 2, beside the +1 exit, going east is worth $0.8 \times 0.9 \times 1 = 0.72$.
# North and south reach the exit only by drifting, and west never does, so
# $Q(2, \cdot) = (0.09, 0.72, 0.09, 0)$.

# %%
figure, panels = grids(CLASSIC, ["the estimate V", "where going east from 2 leads"], cell=0.7)
panels[0].values(np.array([0, 0, 0, 1, 0, 0, -1, 0, 0, 0, 0, 0])).numbers()
panels[1].values(classic_mdp()[0][2, 1], 1, blank_zeros=True).numbers().arrow(2, 1, True)
show(figure)


# %%
def q_values(
    values: np.ndarray, transitions: np.ndarray, rewards: np.ndarray, gamma: float
) -> np.ndarray:
    """Return Q(s, a) for every state and action of any finite MDP, as (S, A) floats.

    `values` is (S,), integers or floats. `transitions` and `rewards` are (S, A, S), indexed by
    [state, action, next state]. `gamma` is from 0 to 1. Leave the arguments unchanged.
    """
    ### BEGIN SOLUTION
    outcomes = rewards + gamma * values  # (S, A, S): `values` lines up with the next state
    return (transitions * outcomes).sum(axis=2)
    ### END SOLUTION


# %%
check("q_values")

# %% [markdown]
# ## Exercise 6: the Bellman update (about 1 line)
# To act optimally is to take the best action now, and to act optimally from wherever it leads.
# So $V^*$ satisfies the **Bellman optimality equation**,
# $$V^*(s) = \max_a \sum_{s'} T(s, a, s')\,\big[R(s, a, s') + \gamma\, V^*(s')\big].$$
# The max makes it non-linear, so we cannot solve it directly. But we can read it as an update: put
# an estimate $V_k$ in on the right and get $V_{k+1}$ out on the left. Doing that once for every
# state is a *sweep*. Starting from $V_0 = 0$, $V_k(s)$ is the best expected return with $k$ steps
# left to play.
#
# **By hand.** $V_1$ is +1 and -1 at the exits and 0 elsewhere. From the last exercise,
# $V_2(2) = \max(0.09, 0.72, 0.09, 0) = 0.72$. State 1, its neighbour, must wait for the next sweep:
# $V_2(1) = 0$, and $V_3(1) = 0.8 \times 0.9 \times 0.72 = 0.5184$.


# %%
def bellman_update(
    values: np.ndarray, transitions: np.ndarray, rewards: np.ndarray, gamma: float
) -> np.ndarray:
    """Return the values after one sweep, as a new (S,) array of floats, for any finite MDP.

    `values` is (S,), integers or floats. `transitions` and `rewards` are (S, A, S).
    `gamma` is from 0 to 1. The sweep is synchronous: every new value comes from the old values
    alone. Leave the arguments unchanged.
    """
    ### BEGIN SOLUTION
    return q_values(values, transitions, rewards, gamma).max(axis=1)
    ### END SOLUTION


# %%
check("bellman_update")

# %% [markdown]
# ## Exercise 7: value iteration (about 7 lines)
# Now sweep until nothing moves. For $\gamma < 1$ this always works, because each sweep shrinks the
# largest error by a factor of $\gamma$ or better:
# $$\max_s |V_{k+1}(s) - V^*(s)| \;\le\; \gamma \max_s |V_k(s) - V^*(s)|.$$
# We cannot see that error, so we watch the change instead, and stop once
# $$\max_s |V_{k+1}(s) - V_k(s)| < \text{tolerance}.$$
# The error is then below $\text{tolerance} \cdot \gamma / (1 - \gamma)$. With $\gamma = 1$ there is
# no such promise, but our grid still converges as long as living has a cost.
#
# **By hand.** An MDP has one state and one action, which pays -1, and $\gamma = 0.5$. The sweeps
# give -1, -1.5, -1.75, -1.875, on their way to -2. With a tolerance of 0.2 we stop at -1.875, since
# that sweep is the first to move the value by less.


# %%
def value_iteration(
    transitions: np.ndarray, rewards: np.ndarray, gamma: float, tolerance: float = 1e-6
) -> np.ndarray:
    """Start from zeros and repeat `bellman_update`. Return the last values, (S,).

    Stop at the first sweep that moves every value, up or down, by less than `tolerance`.
    That can take hundreds of sweeps. Stopping one sweep earlier or later is fine, and so is a
    further allowance for rounding, of up to 1e-5 of each value.
    `gamma` is from 0 to 1, and is 1 only for MDPs whose values converge. No test needs more
    than 1,000 sweeps, so give up after 10,000 if you want a bug to fail and not to hang.
    """
    ### BEGIN SOLUTION
    values = np.zeros(len(transitions))
    for _ in range(10_000):
        updated = bellman_update(values, transitions, rewards, gamma)
        if np.abs(updated - values).max() < tolerance:
            return updated
        values = updated
    raise RuntimeError("The values did not converge.")
    ### END SOLUTION


# %%
check("value_iteration")

# %% [markdown]
# ## Exercise 8: from values to a policy (about 1 line)
# Values say how good a state is, but not what to do there. The **greedy policy** looks one step
# ahead and takes the action that comes out best:
# $$\pi(s) = \arg\max_a Q(s, a).$$
# A policy that is greedy for $V^*$ is optimal: the values have done all the long-range thinking.
#
# **By hand.** Take $V_1$ again, and state 5, between the wall and the -1 exit. Going north or south
# risks a drift into the exit, so $Q(5, \cdot) = (-0.09, -0.72, -0.09, 0)$. The greedy action is 3,
# west: walk into the wall! To head for the best neighbour is not enough, since that ignores
# both the drift and the reward on the way.


# %%
def greedy_policy(
    values: np.ndarray, transitions: np.ndarray, rewards: np.ndarray, gamma: float
) -> np.ndarray:
    """Return an action with the highest Q-value for each state, as (S,) integers.

    The arguments are as for `q_values`. Where several actions are best, any of them will do.
    """
    ### BEGIN SOLUTION
    return q_values(values, transitions, rewards, gamma).argmax(axis=1)
    ### END SOLUTION


# %%
check("greedy_policy")

# %% [markdown]
# ### Experiment: values and arrows, sweep by sweep
# **Predict** how many sweeps it takes for the news of the +1 to reach the start, and whether the
# values or the arrows settle first. The experiments in this part take a second or two each.

# %%
if check.ready("grid_mdp", "bellman_update", "greedy_policy"):
    classic = grid_mdp(CLASSIC)
    sweeps = [np.zeros(12)]
    for _ in range(100):
        sweeps.append(bellman_update(sweeps[-1], *classic, 0.9))
    shown = [1, 2, 3, 4, 5, 6, 10, 100]
    figure, panels = grids(CLASSIC, [f"after sweep {k}" for k in shown], cell=0.65)
    for panel, k in zip(panels, shown, strict=True):
        panel.values(sweeps[k]).arrows(greedy_policy(sweeps[k], *classic, 0.9), at_edge=True)
    show(figure, "a5_sweeps")
else:
    show_reference("a5_sweeps")

# %% [markdown]
# In a healthy run, value spreads from the exit by one cell a sweep. Where all actions still tie,
# the arrows mean nothing, and yours may differ from a neighbour's.

# %% [markdown]
# ### Experiment: the published tables
# Your numbers should agree with these to the last digit. They give the open cells, with rows from
# the top.
#
# | Source | Setting | Values |
# | --- | --- | --- |
# | Abbeel's lectures | $\gamma = 0.9$, no living reward | `.64 .74 .85 / .57 .57 / .49 .43 .48 .28` |
# | Russell and Norvig, third edition | $\gamma = 1$, living reward -0.04 | `.812 .868 .918 / .762 .660 / .705 .655 .611 .388` |


# %%
def plan(
    layout: list[list[str | float]], noise: float, living_reward: float, gamma: float
) -> tuple[np.ndarray, np.ndarray]:
    """Solve a grid with your functions. Return its optimal values and an optimal policy."""
    model = grid_mdp(layout, noise, living_reward)
    values = value_iteration(*model, gamma, 1e-7)
    return values, greedy_policy(values, *model, gamma)


# %%
if check.ready("grid_mdp", "value_iteration", "greedy_policy"):
    abbeel = plan(CLASSIC, noise=0.2, living_reward=0.0, gamma=0.9)
    russell_norvig = plan(CLASSIC, noise=0.2, living_reward=-0.04, gamma=1.0)
    figure, panels = grids(CLASSIC, ["Abbeel", "Russell and Norvig"], cell=0.85)
    panels[0].values(abbeel[0], digits=2).arrows(abbeel[1], at_edge=True)
    panels[1].values(russell_norvig[0], digits=3).arrows(russell_norvig[1], at_edge=True)
    show(figure, "a5_tables")
else:
    show_reference("a5_tables")

# %% [markdown]
# ### Experiment: change the problem, change the policy
# Nobody tells the robot to be bold or careful. Its character comes from three numbers. First we
# vary the living reward, with $\gamma = 1$. **Predict** what it does when each step costs 2.
#
# Then we vary the noise and the discount in a larger world. It has a near exit worth 1, a far one
# worth 10, and a cliff along the bottom. The robot starts at the left, just above the cliff.
# **Predict**, for each setting, which exit it makes for and by which way.

# %%
CLIFF: list[list[str | float]] = [
    [".", ".", ".", ".", "."],
    [".", "#", ".", ".", "."],
    [".", "#", 1.0, "#", 10.0],
    [".", ".", ".", ".", "."],
    [-10.0, -10.0, -10.0, -10.0, -10.0],
]

if check.ready("grid_mdp", "value_iteration", "greedy_policy"):
    by_cost = {cost: plan(CLASSIC, 0.2, cost, 1.0)[1] for cost in (-0.01, -0.04, -0.4, -2.0)}
    figure, panels = grids(CLASSIC, [f"living reward {cost}" for cost in by_cost], cell=0.55)
    for panel, planned in zip(panels, by_cost.values(), strict=True):
        panel.payoffs().arrows(planned)
    show(figure, "a5_living_reward")

    settings = [(0.0, 0.2), (0.0, 0.99), (0.2, 0.2), (0.2, 0.99)]
    by_setting = {
        (slip, discount): plan(CLIFF, slip, 0.0, discount)[1] for slip, discount in settings
    }
    figure, panels = grids(CLIFF, [f"noise {n}, γ = {g}" for n, g in settings], cell=0.45)
    for panel, planned in zip(panels, by_setting.values(), strict=True):
        panel.payoffs().arrows(planned)
    show(figure, "a5_cliff")
else:
    show_reference("a5_living_reward")
    show_reference("a5_cliff")

# %% [markdown]
# A healthy run shows four different policies in each row.

# %% [markdown]
# ### Question 1: why does the robot do that?
# In the classic grid, look at state 5, just west of the -1 exit. Explain its action when the living
# reward is -0.01, and when it is -2. Then turn to the cliff world: which of the noise and the
# discount decides the exit, which decides the route, and why? Four or five sentences will do.

# %% [markdown] tags=["answer"]
# At -0.01 the robot walks into the wall: west is the only action that cannot drift into the -1
# exit, and waiting for a drift to carry it north or south costs almost nothing. At -2 it walks
# straight into the -1 exit, because the +1 is at least one more step away and that step, with its
# slips, costs more than the 2 that it gains. In the cliff world the discount decides the exit: the
# 10 is two steps further than the 1, and $10 \times 0.2^2 < 1 < 10 \times 0.99^2$. The noise decides
# the route: without it the cliff's edge is safe and shortest, while at 0.2 each step along the edge
# falls with probability 0.1, so the long way round is better.

# %% [markdown]
# ## Exercise 9: policy evaluation (about 4 lines)
# How good is a *given* policy? With the action fixed there is no max, and the Bellman equation is
# linear:
# $$V^\pi(s) = \sum_{s'} T(s, \pi(s), s')\,\big[R(s, \pi(s), s') + \gamma\, V^\pi(s')\big].$$
# Write $P$ for the (S, S) matrix of the policy's transition probabilities, and $r$ for the expected
# reward of its next step from each state. Then $V^\pi = r + \gamma P V^\pi$: that is $S$ equations
# in $S$ unknowns, a job for `np.linalg.solve`. We need $\gamma < 1$. At 1, the end state's equation
# reads $V = V$ and the system is singular.
#
# **By hand.** The layout `[[".", 1.0]]` has one open cell, with an exit to its east. Let
# $\gamma = 0.9$. Always going north reaches the exit only by drifting:
# $V = 0.9\,(0.1 \times 1 + 0.9\,V)$, so $V = 0.09 / 0.19 \approx 0.474$.


# %%
def policy_evaluation(
    policy: np.ndarray, transitions: np.ndarray, rewards: np.ndarray, gamma: float
) -> np.ndarray:
    """Return the value of each state under `policy`, as (S,) floats.

    `policy` is (S,) integers. `transitions` and `rewards` are (S, A, S), and 0 <= gamma < 1.
    Solve the linear system, or iterate until no value moves by more than 1e-6.
    """
    ### BEGIN SOLUTION
    states = np.arange(len(policy))
    moves = transitions[states, policy]  # (S, S)
    paid = (moves * rewards[states, policy]).sum(axis=1)  # (S,)
    return np.linalg.solve(np.eye(len(policy)) - gamma * moves, paid)
    ### END SOLUTION


# %%
check("policy_evaluation")

# %% [markdown]
# ## Exercise 10: policy iteration (about 10 lines)
# A policy that is greedy for $V^\pi$ is at least as good as $\pi$ in every state, and if it is
# better in none, then $\pi$ is optimal. So take turns to **evaluate** and to **improve**:
# $$\pi_0 \;\to\; V^{\pi_0} \;\to\; \pi_1 \;\to\; V^{\pi_1} \;\to\; \pi_2 \;\to\; \dots \;\to\; \pi^*.$$
# There are only finitely many policies, so this arrives at the exact optimum, often in a handful of
# rounds. One trap: where two actions tie, rounding errors can make the policy flip between them for
# ever. It is safer to stop when the *values* no longer improve.
#
# **By hand.** In the one-cell world, $\pi_0$ goes north and is worth 0.474. On those values east
# looks best, at $0.9\,(0.8 + 0.2 \times 0.474) \approx 0.805$. So $\pi_1$ goes east, and turns out to
# be worth $0.72 / 0.82 \approx 0.878$. Nothing beats that, and the result is $[\pi_0, \pi_1]$.


# %%
def policy_iteration(
    policy: np.ndarray, transitions: np.ndarray, rewards: np.ndarray, gamma: float
) -> list[np.ndarray]:
    """Return the list of policies on the way from `policy`, its first item, to an optimal one.

    Each is (S,) integers, and is greedy in every state for the values of the one before it. Any
    best action will do. Stop once a round changes no action, or once it raises no value by more
    than rounding could (1e-9, or up to 1e-5 of the value): either rule is enough.
    The list may include that last round's policy or leave it out.
    0 <= gamma < 1. Leave `policy` unchanged.
    """
    ### BEGIN SOLUTION
    policies = [policy]
    values = policy_evaluation(policy, transitions, rewards, gamma)
    while True:
        greedy = greedy_policy(values, transitions, rewards, gamma)
        improved = policy_evaluation(greedy, transitions, rewards, gamma)
        if not (improved > values + 1e-9).any():
            return policies
        policies.append(greedy)
        values = improved
    ### END SOLUTION


# %%
check("policy_iteration")

# %% [markdown]
# ### Experiment: a few rounds against many sweeps
# Start from "always south", which is a poor policy. **Predict** how many rounds it takes to repair.
# We also check the two routes that you played earlier against their exact values.

# %%
if check.ready("grid_mdp", "bellman_update", "policy_evaluation", "policy_iteration"):
    classic = grid_mdp(CLASSIC)
    rounds = policy_iteration(np.full(12, 2), *classic, 0.9)
    round_values = [policy_evaluation(each, *classic, 0.9) for each in rounds]
    figure, panels = grids(CLASSIC, [f"policy {k}" for k in range(len(rounds))], cell=0.65)
    for panel, each, worth in zip(panels, rounds, round_values, strict=True):
        panel.values(worth).arrows(each, at_edge=True)
    show(figure, "a5_rounds")

    swept = np.zeros(12)
    for _ in range(len(rounds)):
        swept = bellman_update(swept, *classic, 0.9)
    print(f"The start is worth {round_values[-1][START]:.3f} after {len(rounds)} evaluations,")
    print(f"against an estimate of {swept[START]:.3f} after as many sweeps.")
    for route_name, route in ROUTES.items():
        print(f"Going {route_name} is worth {policy_evaluation(route, *classic, 0.9)[START]:.3f}.")
else:
    show_reference("a5_rounds")

# %% [markdown]
# A healthy run needs a handful of rounds, and ends on the values and arrows that value iteration
# found. Each round solves a linear system, at a cost of $O(S^3)$ against a sweep's $O(S^2 A)$, so
# fewer rounds need not mean less time.

# %% [markdown]
# ## Learning without a model
# So far we have planned, with $T$ and $R$ in hand. A real robot has neither: it has only `reset`
# and `step`. Even $V^*$ would be no use to it, since `greedy_policy` needs the model to look ahead.
# So we learn the table $Q(s, a)$ itself, from which the best action can be read off.
#
# ## Exercise 11: explore or exploit (about 3 lines)
# Feedback is evaluative: an agent that always takes the action that looks best never finds out
# whether another is better. The simplest cure is to be **ε-greedy**. With probability
# $\varepsilon$, pick uniformly among *all* $A$ actions. Otherwise take the best:
# $$p(a) = \begin{cases} 1 - \varepsilon + \varepsilon / A & \text{if } a \text{ is the best action,} \\
#   \varepsilon / A & \text{otherwise.} \end{cases}$$
# **By hand.** With $Q(s, \cdot) = (0.1, 0.7, 0.3, 0.2)$ and $\varepsilon = 0.2$, the four actions have
# probabilities $(0.05, 0.85, 0.05, 0.05)$.


# %%
def epsilon_greedy(action_values: np.ndarray, epsilon: float, rng: np.random.Generator) -> int:
    """Choose an action, given the (A,) Q-values of one state. Return it as an integer.

    With probability `epsilon`, from 0 to 1, choose uniformly among all A actions, the best one
    included. Otherwise choose a best action: where several tie, any of them will do.
    Take all your randomness from `rng`, including any that breaks a tie.
    """
    ### BEGIN SOLUTION
    if rng.random() < epsilon:
        return int(rng.integers(len(action_values)))
    return int(action_values.argmax())
    ### END SOLUTION


# %%
check("epsilon_greedy")

# %% [markdown]
# ## Exercise 12: the Q-learning update (about 5 lines)
# The Bellman update averages over every next state, weighted by $T$. We do not have $T$, but each
# step $(s, a, r, s')$ is a sample from it. **Q-learning** makes a target of that one sample, and
# moves the estimate a fraction $\alpha$ of the way there:
# $$y = r + \gamma \max_{a'} Q(s', a'), \qquad Q(s, a) \leftarrow Q(s, a) + \alpha\,\big(y - Q(s, a)\big).$$
# Building a target from our own estimates is called *bootstrapping*. If the step terminated the
# episode, there is no future to estimate, and $y = r$. (A truncated episode does have a future. We
# only stopped watching.) Thanks to the max, the agent learns the values of the best policy even
# while it follows an exploring one: Q-learning is *off-policy*.
#
# **By hand.** Let $Q(s, a) = 0.5$, $r = -0.1$, $Q(s', \cdot) = (0.2, 1, -2)$, $\gamma = 0.9$ and
# $\alpha = 0.25$. The target is 0.8, so the new estimate is $0.5 + 0.25 \times 0.3 = 0.575$. Had the
# step terminated the episode, it would be $0.5 + 0.25 \times (-0.6) = 0.35$.


# %%
def q_learning_update(
    q: np.ndarray,
    state: int,
    action: int,
    reward: float,
    next_state: int,
    terminated: bool,
    alpha: float,
    gamma: float,
) -> np.ndarray:
    """Return a new (S, A) table: `q`, with the entry for `state` and `action` updated.

    `q` holds floats. `next_state` may be `state` itself. If `terminated`, the target is the reward
    alone, whatever the table holds for `next_state`. Leave `q` unchanged.
    `terminated` is a bool, Python's or NumPy's.
    """
    ### BEGIN SOLUTION
    future = 0.0 if terminated else q[next_state].max()
    target = reward + gamma * future
    updated = q.copy()
    updated[state, action] += alpha * (target - q[state, action])
    return updated
    ### END SOLUTION


# %%
check("q_learning_update")

# %% [markdown]
# ### Experiment: learning against planning
# Now assemble your parts. The agent below touches nothing but `reset` and `step`. Its step size
# shrinks each time that it tries an action, so that the noise of single samples averages out.


# %%
def learn(env: "Environment", epsilon: float, steps: int, seed: int) -> list[np.ndarray]:
    """Run Q-learning on the classic grid. Return the table at the start and every 250 steps."""
    rng = np.random.default_rng([seed, 1])  # not the stream that the environment draws from
    q, tries = np.zeros((12, 4)), np.zeros((12, 4))
    tables = [q]
    state, _ = env.reset(seed=seed)
    for step in range(1, steps + 1):
        action = epsilon_greedy(q[state], epsilon, rng)
        next_state, reward, terminated, truncated, _ = env.step(action)
        tries[state, action] += 1
        alpha = tries[state, action] ** -0.7
        q = q_learning_update(q, state, action, reward, next_state, terminated, alpha, 0.9)
        state = env.reset()[0] if terminated or truncated else next_state
        if step % 250 == 0:
            tables.append(q)
    return tables


# %% [markdown]
# We try three values of $\varepsilon$, five times each. Since we do have the model, we can mark the
# agent's work exactly: `policy_evaluation` tells us what each table's greedy policy is truly worth.
# **Predict** how the agent fares if it never explores, and if it does nothing else.
#
# This takes about five seconds.

# %%
if check.ready(
    "grid_mdp",
    "Environment",
    "q_values",
    "value_iteration",
    "policy_evaluation",
    "epsilon_greedy",
    "q_learning_update",
):
    classic = grid_mdp(CLASSIC)
    optimal_values = value_iteration(*classic, 0.9)
    planned_q = q_values(optimal_values, *classic, 0.9)
    first_seed, experience = seed_everything(), budget(15_000, quick=250)
    picker = np.random.default_rng(first_seed)
    curves, learned_q = {}, {}
    for exploration in (0.0, 0.3, 1.0):
        label, runs = f"ε = {exploration:g}", []
        for run in progress(range(5), label):
            history = learn(Environment(*classic, START), exploration, experience, first_seed + run)
            learned = [np.array([epsilon_greedy(row, 0.0, picker) for row in t]) for t in history]
            runs.append([policy_evaluation(each, *classic, 0.9)[START] for each in learned])
        curves[label], learned_q[label] = np.array(runs), history[-1]
    show(plot_learning(250 * np.arange(len(history)), curves, optimal_values[START]), "a5_learning")

    titles = ["planned Q", *(f"learned Q, {label} (last run)" for label in learned_q)]
    figure, panels = grids(CLASSIC, titles, columns=2, cell=0.95)
    for panel, table in zip(panels, [planned_q, *learned_q.values()], strict=True):
        panel.q_values(table)
    show(figure, "a5_q_tables")
else:
    show_reference("a5_learning")
    show_reference("a5_q_tables")

# %% [markdown]
# In a healthy run, both agents that explore end within about 0.02 of the planned optimum, 0.49. The
# one that does not gets stuck: near 0.05 if your `epsilon_greedy` gives ties to the first action.
# If it breaks them at random, runs differ widely and some are lucky.

# %% [markdown]
# ### Question 2: what does exploring buy?
# Use the Q-tables to explain why the agent with $\varepsilon = 0$ stops improving. The agent with
# $\varepsilon = 1$ never once acts on what it has learned: why does it find a good policy all the
# same, and why would you still not train a real robot that way?

# %% [markdown] tags=["answer"]
# With $\varepsilon = 0$, the first action that earns a positive value in a state beats the untried
# ones, which stay at 0, so they are never tried: most of its table is still zero. Feedback is
# evaluative, so nothing tells it that a better action exists. With $\varepsilon = 1$ every action is
# tried in every state, and the target takes the max over the next actions, not the one that the
# agent goes on to take, so the table approaches the optimal Q whatever the behaviour. But a random
# walker earns little and often falls into the -1 exit while it learns, which for a real robot means
# damage, and in a large world it would almost never reach a distant reward.

# %% [markdown]
# ### Question 3: three real problems as MDPs
# Cast each of these as an MDP: **a legged robot** learning to walk, **an Atari game** played from the
# screen, and **Go**. Give the states, the actions and the reward, and say where the randomness in
# $T$ comes from. For one of them, name a tempting choice of state that is not Markov, and repair
# it. Finally, why can none of them be solved with your `value_iteration`?

# %% [markdown] tags=["answer"]
# | | State | Action | Reward | Randomness |
# | --- | --- | --- | --- | --- |
# | Robot | angles and velocities of the joints and body | a torque for each joint | forward progress while upright, less the energy used | slips, uneven ground, motor noise |
# | Atari | the last few frames | a position of the joystick and button | the change in score | the game's own, hidden from the screen |
# | Go | the board, whose turn it is, and what the ko rule forbids | place a stone, or pass | +1 for a win and -1 for a loss at the end, else 0 | the opponent's reply |
#
# A single Atari frame is not Markov, since it shows where the ball is but not where it is going. A
# stack of frames repairs that, as adding velocities does for a robot's joint angles. Value iteration
# needs $T$ as a table and visits every state in each sweep. The robot's states and actions are
# continuous, screens and Go positions are far too many to list, and we are not given the physics, the
# game's code or the opponent. So we learn from samples, with a network in place of the table.

# %% [markdown]
# ## {{ "Extras" if extra(13, 14) else "More exercises" }}
# {{ "These have checks but no points." if extra(13, 14) }}
#
# ## Exercise 13{{ " (extra)" if extra(13) }}: where a policy spends its time (about 5 lines)
# A supervised learner's data stays put. An agent's data is the states that it visits, and those
# depend on its policy. If $d_t(s)$ is the probability of being in $s$ after $t$ steps, then
# $$d_{t+1}(s') = \sum_s d_t(s)\, T(s, \pi(s), s').$$
# **By hand.** Start in state 7 and always go north. $d_1$ is 0.8 on state 4, and 0.1 on each of 7
# and 8. Both drifts from state 4 are blocked, so $d_2(4) = 0.8 \times 0.2 + 0.1 \times 0.8 = 0.24$.


# %%
def state_distributions(
    policy: np.ndarray, transitions: np.ndarray, start: int, steps: int
) -> np.ndarray:
    """Return d_0 to d_steps as the rows of a (steps + 1, S) array. d_0 is 1 at `start`.

    `policy` is (S,) integers and `transitions` is (S, A, S). Compute exactly, without sampling.
    """
    ### BEGIN SOLUTION
    moves = transitions[np.arange(len(policy)), policy]  # (S, S)
    distributions = np.zeros((steps + 1, len(policy)))
    distributions[0, start] = 1.0
    for t in range(steps):
        distributions[t + 1] = distributions[t] @ moves
    return distributions
    ### END SOLUTION


# %%
check("state_distributions")

# %% [markdown]
# ### Experiment: the data depends on the policy
# Here is how many of its first 30 steps the robot can expect to spend in each cell, on each of our
# two routes. The world is the same, yet an agent that switched routes would be training on quite
# different data.

# %%
if check.ready("grid_mdp", "state_distributions"):
    visits = {
        route_name: state_distributions(route, grid_mdp(CLASSIC)[0], START, 29).sum(axis=0)
        for route_name, route in ROUTES.items()
    }
    figure, panels = grids(CLASSIC, list(visits), cell=0.7)
    for panel, route_name in zip(panels, visits, strict=True):
        panel.values(visits[route_name][:-1]).arrows(ROUTES[route_name], at_edge=True)
    show(figure, "a5_visits")
else:
    show_reference("a5_visits")

# %% [markdown]
# ## Exercise 14{{ " (extra)" if extra(14) }}: when the state is hidden (about 3 lines)
# A real robot is not told its state. It gets an observation $o$ from a noisy sensor, with
# probability $O(s', o)$ in state $s'$. The world is then *partially observable*, and observations
# alone are not Markov: older ones still help. What is Markov is the **belief** $b$, the probability
# of each state given all that has happened. After acting and then observing, Bayes' rule gives
# $$b'(s') \;\propto\; O(s', o) \sum_s b(s)\, T(s, a, s').$$
# **By hand.** There are two states and $b = (1, 0)$. The action leads from the first to the second
# with probability 0.8, so after moving we believe $(0.2, 0.8)$. The sensor then beeps, as it does
# with probability 0.9 in the first state and 0.15 in the second. That gives $(0.18, 0.12)$, and so
# $b' = (0.6, 0.4)$.


# %%
def belief_update(
    belief: np.ndarray, action: int, observation: int, transitions: np.ndarray, sensor: np.ndarray
) -> np.ndarray:
    """Return the (S,) belief after taking `action` and then seeing `observation`. It sums to 1.

    `belief` is (S,) and `transitions` is (S, A, S). `sensor[s, o]` is the probability of seeing o
    in state s. The observation is never an impossible one.
    """
    ### BEGIN SOLUTION
    moved = belief @ transitions[:, action]
    joint = moved * sensor[:, observation]
    return joint / joint.sum()
    ### END SOLUTION


# %%
check("belief_update")

# %% [markdown]
# ### Experiment: a lost robot finds itself
# The robot wakes up in one of the nine open cells. Its sensor counts the blocked sides of its cell,
# and is right nine times in ten. It goes north twice and east twice, and reads 2, 2, 2 and then 1.
# No single reading gives its place away, but a healthy belief ends mostly on state 2.

# %%
if check.ready("grid_mdp", "belief_update"):
    slippery = grid_mdp(CLASSIC)[0]
    blocked_sides = np.array([2, 2, 1, 2, 2, 1, 1, 2, 2, 1, 2, 0])
    wall_sensor = np.where(blocked_sides[:, None] == np.arange(3), 0.9, 0.05)  # (S, 3)
    beliefs = [np.array([1, 1, 1, 0, 1, 1, 0, 1, 1, 1, 1, 0]) / 9]
    for heading, reading in [(0, 2), (0, 2), (1, 2), (1, 1)]:
        beliefs.append(belief_update(beliefs[-1], heading, reading, slippery, wall_sensor))
    titles = ["lost", "north, reads 2", "north, reads 2", "east, reads 2", "east, reads 1"]
    figure, panels = grids(CLASSIC, titles, columns=3, end=True)
    for panel, believed in zip(panels, beliefs, strict=True):
        panel.values(believed, blank_zeros=True)
    show(figure, "a5_beliefs")
else:
    show_reference("a5_beliefs")

# %% [markdown]
# ## Handing in
#
# Save the notebook. Then, in a terminal, `make grade A=a5` runs all the public tests on the saved
# file, and `make submit A=a5` writes the zip to upload.
