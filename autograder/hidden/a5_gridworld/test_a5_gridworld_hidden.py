"""Hidden tests of the gridworld assignment."""

import numpy as np
from test_a5_gridworld import (
    action_shares,
    checked,
    choose,
    columns,
    corridor,
    distinct,
    endless_mdp,
    expect_rollout,
    paid,
    play,
    random_layout,
    random_mdp,
    random_seed,
    separate_loops,
    twice,
)

from labgrade.testing import exercise, weight
from labkit.gridworld import classic_mdp

# (states, actions): single ones, equal counts, and more of either.
SIZES = [(1, 1), (1, 3), (6, 1), (4, 4), (2, 7), (13, 5)]


@exercise("grid_mdp")
@weight(2)
def test_narrow_grids(student, expect):
    """The transitions are right for one row, one column, and a cell that is walled in."""
    for layout in ([[3.0, ".", ".", -1.0]], [["."], ["."], [0.5]], [[".", "#"], ["#", 1.0]]):
        transitions, _ = student.grid_mdp(layout, 0.4, 0.0)
        expect(transitions, what="the transitions")


@exercise("grid_mdp")
@weight(2)
def test_any_noise(student, draw, expect):
    """The transitions are right for any noise from 0 to 1, with or without exits."""
    for noise, exits in ((0.0, [1.0]), (0.125, []), (1.0, [-4.0, 0.0])):
        transitions, _ = student.grid_mdp(random_layout(draw, 3, 5, 3, exits), noise, 0.0)
        expect(transitions, what="the transitions")


@exercise("grid_mdp")
@weight(3)
def test_rewards_of_any_layout(student, draw, expect):
    """The rewards are right for many exits, and for a living reward of either sign."""
    for living_reward in (0.25, -2.0):
        layout = random_layout(draw, 5, 4, walls=4, exits=[10.0, 0.0, -0.75, -10.0, 1.0])
        model = student.grid_mdp(layout, 0.1, living_reward)
        expect(paid(*model), what="the reward for each state and action")


@exercise("Environment")
@weight(2)
def test_a_long_episode(student, draw, expect):
    """All through a long episode, each step is drawn from the current state's row and paid for."""
    # Each state and action has its own pair of outcomes, with chances 0.75 and 0.25. So a draw
    # from another row soon makes an impossible step, and all the steps count towards one share.
    likely, rare = (
        [[1, 2], [2, 0], [3, 1], [0, 2], [4, 4]],
        [[0, 3], [3, 1], [0, 2], [3, 1], [4, 4]],
    )
    transitions, rewards = 0.75 * np.eye(5)[likely] + 0.25 * np.eye(5)[rare], draw.normal(5, 2, 5)
    actions = draw.integers(0, 2, 250)
    episodes = [(random_seed(draw), actions.tolist())]
    (episode,) = student.run(play, transitions, rewards, 1, 250, episodes)
    states, pay, terminated, truncated = columns(episode)
    before, after = states[:-1], states[1:]
    chances = transitions[before, actions, after]
    expect(np.sum(chances == 0), equals=0, what="the number of impossible steps")
    what = "the share of steps that took the likelier outcome"
    expect(np.mean(chances > 0.5), equals=0.75, atol=0.175, what=what)  # over 6 sigma
    error = np.abs(np.array(pay) - rewards[before, actions, after]).max()
    expect(error, equals=0.0, what="the largest error in a reward")
    expect([sum(terminated), sum(truncated)], equals=[0, 1], what="how often each flag was set")


def take_turns(work, transitions, rewards, seed, steps):
    """Step two Environments in turn after the same seed, and note the states of each."""
    envs = [work.Environment(transitions, rewards, 1, 100) for _ in range(2)]
    for env in envs:
        env.reset(seed=seed)
    return [[env.step(1)[0] for env in envs] for _ in range(steps)]


@exercise("Environment")
@weight(1)
def test_environments_are_independent(student, draw, expect):
    """Each environment has a generator of its own."""
    first, second = np.transpose(student.run(take_turns, *endless_mdp(), random_seed(draw), 20))
    expect(len(set(first)) > 1, equals=True, what="whether the state ever changes")
    expect(np.array_equal(first, second), equals=True, what="whether the two episodes agree")


@exercise("rollout")
@weight(2)
def test_short_and_long_rollouts(student, draw, expect):
    """The environment alone decides when to stop, after one step or after hundreds."""
    expect_rollout(student, draw, expect, 1, "terminated", seed=None)
    expect_rollout(student, draw, expect, 240, "truncated", seed=3)


@exercise("discounted_returns")
@weight(1.5)
def test_returns_at_the_extremes(student, draw, expect):
    """The returns are right for one step, for integer rewards, and for gamma = 0 and 1."""
    expect(student.discounted_returns(draw.normal(1), 0.6))
    for gamma in (0.0, 0.3, 1.0):
        expect(student.discounted_returns(draw.integers(-9, 9, 7), gamma))


@exercise("discounted_returns")
@weight(1.5)
def test_returns_of_a_long_episode(student, draw, expect):
    """The returns stay accurate over hundreds of steps."""
    for gamma in (0.1, 0.99):
        expect(student.discounted_returns(draw.normal(350), gamma), atol=1e-3)


@exercise("q_values")
@weight(2)
def test_q_values_of_any_size(student, draw, expect):
    """The Q-values are right for any number of states and actions."""
    for states, actions in SIZES:
        expect(student.q_values(draw.normal(states), *random_mdp(draw, states, actions), 0.85))


@exercise("q_values")
@weight(2)
def test_q_values_for_any_discount(student, draw, expect):
    """The Q-values are right for gamma = 0 and 1, and for integer values."""
    for gamma in (0.0, 0.45, 1.0):
        expect(student.q_values(draw.integers(-5, 5, 6), *random_mdp(draw, 6, 3), gamma))


@exercise("bellman_update")
@weight(2)
def test_a_sweep_of_any_size(student, draw, expect):
    """A sweep is right for any number of states and actions."""
    for states, actions in SIZES:
        model = random_mdp(draw, states, actions)
        expect(student.bellman_update(draw.normal(states), *model, 0.95))


@exercise("bellman_update")
@weight(2)
def test_a_sweep_for_any_discount(student, draw, expect):
    """A sweep is right for gamma = 0 and 1, for integer values, and for very large costs."""
    transitions, rewards = random_mdp(draw, 7, 2)
    for gamma in (0.0, 0.35, 1.0):
        expect(student.bellman_update(draw.integers(-5, 5, 7), transitions, rewards, gamma))
    expect(student.bellman_update(draw.normal(7), transitions, 1e5 * (rewards - 9), 0.9))


@exercise("value_iteration")
@weight(2)
def test_value_iteration_of_any_size(student, draw, expect):
    """Value iteration converges for any number of states and actions, and any discount."""
    for (states, actions), gamma in zip(SIZES, (0.5, 0.9, 0.8, 0.0, 0.7, 0.9), strict=True):
        expect(student.value_iteration(*random_mdp(draw, states, actions), gamma, 1e-4), atol=5e-3)
    expect(student.value_iteration(*classic_mdp(-0.5), 1.0, 1e-4), atol=5e-3)


@exercise("value_iteration")
@weight(2)
def test_other_tolerances(student, draw, expect):
    """The tolerance decides when to stop, give or take one sweep, for rising and falling values."""
    for largest, gamma, sweeps in ((2.5, 0.97, 110), (-3.0, 0.85, 15)):
        pay = largest * np.array([0.0, 1.0, 0.0, *draw.uniform(3, low=-0.2, high=0.2)])
        # Halfway between two sweeps' changes, so that rounding cannot move the stop.
        tolerance = abs(largest) * gamma ** (sweeps + 0.5)
        values = student.value_iteration(*separate_loops(pay), gamma, tolerance)
        expect(values, atol=1.01 * tolerance)


@exercise("greedy_policy")
@weight(2)
def test_greedy_of_any_size(student, draw, expect):
    """The action is a best one for any size and discount, and where actions tie on the grid."""
    cases = [(draw.normal(s), *random_mdp(draw, s, a), 0.6) for s, a in SIZES]
    cases += [(4 * draw.normal(20), *random_mdp(draw, 20, 3), gamma) for gamma in (0.0, 0.2, 1.0)]
    cases.append((draw.integers(0, 2, 12), *classic_mdp(-1.0), 0.9))
    for values, transitions, rewards, gamma in cases:
        q = (transitions * (rewards + gamma * values)).sum(axis=2)
        policy = checked(student.greedy_policy(values, transitions, rewards, gamma), *q.shape)
        chosen = q[np.arange(len(q)), policy]
        expect(chosen, equals=q.max(axis=1), what="the Q-value of each chosen action")


@exercise("policy_evaluation")
@weight(3)
def test_evaluation_of_any_size(student, draw, expect):
    """A policy's values are right for an MDP of any size, and any discount below 1."""
    for (states, actions), gamma in zip(SIZES, (0.5, 0.97, 0.8, 0.9, 0.0, 0.6), strict=True):
        policy, model = draw.integers(0, actions, states), random_mdp(draw, states, actions)
        expect(student.policy_evaluation(policy, *model, gamma), atol=0.01)


@exercise("policy_iteration")
@weight(2)
def test_many_rounds_or_none(student, expect):
    """The rounds go on for as long as they help, and an optimal policy needs none."""
    for first in (0, 1):
        policies = student.policy_iteration(np.full(13, first), *corridor(13), 0.8)
        expect(distinct(policies), what="the policies, one to a row")


@exercise("policy_iteration")
@weight(2)
def test_rounds_with_ties(student, draw, expect):
    """The rounds end even though actions tie. Here actions 4 to 7 are copies of 0 to 3."""
    model = twice(*random_mdp(draw, 6, 4))
    policies = student.policy_iteration(draw.integers(0, 8, 6), *model, 0.8)
    expect(
        distinct(checked(policy, 6, 8) % 4 for policy in policies), what="the policies, modulo 4"
    )


@exercise("epsilon_greedy")
@weight(1)
def test_exploring_with_ties(student, draw, expect):
    """Two best actions share the greedy choices, and the others come up only by exploring."""
    action_values, seed = np.array([-1.0, 0.5, 0.0, 0.499, 0.5, -7.0]), random_seed(draw)
    share = np.array(action_shares(student.run(choose, action_values, 0.0, seed, 40), 6))
    expect(share[1] + share[4], equals=1.0, what="the two best actions' share at epsilon = 0")
    share = np.array(action_shares(student.run(choose, action_values, 0.3, seed, 800), 6))
    # Both tolerances are over 6 sigma. The second allows a share of 0, so that has its own check.
    expect(share[1] + share[4], equals=0.8, atol=0.09, what="the two best actions' share")
    expect(share[[0, 2, 3, 5]], equals=[0.05] * 4, atol=0.055, what="the other actions' shares")
    expect(share[[0, 2, 3, 5]].all(), equals=True, what="whether every other action is tried")


@exercise("q_learning_update")
@weight(1)
def test_updates_at_the_extremes(student, draw, expect):
    """The update is right for a step that stays put, for alpha = 1 and for gamma = 0 and 1."""
    q = draw.normal(3, 5)
    best = int(q[2].argmax())
    expect(student.q_learning_update(q, 2, best, -2.0, 2, False, 0.6, 1.0))
    expect(student.q_learning_update(q, 0, 4, 0.0, 1, False, 1.0, 0.5))
    expect(student.q_learning_update(q, 1, 3, 1.5, 0, False, 0.2, 0.0))
    expect(student.q_learning_update(q, 1, 0, 3.0, 1, True, 0.5, 1.0))
