"""Public tests of the gridworld assignment."""

import numpy as np

from labgrade.testing import exercise, weight
from labkit import gridworld_pictures as pictures
from labkit.gridworld import CLASSIC, OPEN, classic_mdp

# The classic grid's values after two sweeps at gamma = 0.9, and its optimal values as published.
TWO_SWEEPS = np.array([0, 0, 0.72, 1, 0, 0, -1, 0, 0, 0, 0, 0])
ABBEEL = np.array([0.64, 0.74, 0.85, 1, 0.57, 0.57, -1, 0.49, 0.43, 0.48, 0.28, 0])
RUSSELL_NORVIG = np.array([0.812, 0.868, 0.918, 1, 0.762, 0.66, -1, 0.705, 0.655, 0.611, 0.388, 0])


def random_mdp(draw, states, actions):
    """Return transitions that favour a few next states, and rewards that vary on every axis."""
    odds = draw.uniform(states, actions, states) ** 6
    return odds / odds.sum(axis=2, keepdims=True), draw.normal(states, actions, states)


def random_layout(draw, height, width, walls, exits):
    cells = ["#"] * walls + exits + ["."] * (height * width - walls - len(exits))
    return [[cells[i] for i in row] for row in draw.permutation(len(cells)).reshape(height, width)]


def random_seed(draw):
    return int(draw.rng.randint(1, 10_000))


def paid(transitions, rewards):
    """Return the (S, A) mean reward of the outcomes that can happen. The others are free."""
    possible = np.asarray(transitions) > 0
    return np.where(possible, rewards, 0).sum(axis=2) / np.maximum(possible.sum(axis=2), 1)


@exercise("grid_mdp")
@weight(1)
def test_drift(student, expect):
    """A move goes as planned with 1 - noise, and drifts to each side with noise / 2."""
    layout = [[".", ".", "."], [".", ".", "."], [".", ".", "."]]
    transitions, _ = student.grid_mdp(layout, 0.2, 0.0)
    expect(
        transitions[4], what="transitions[4], from the centre", picture=pictures.moves(layout, 4)
    )


@exercise("grid_mdp")
@weight(1)
def test_blocked_moves(student, expect):
    """Every move into a wall or off the grid stays put."""
    layout = [[".", "#", "."], [".", ".", "."]]
    transitions, _ = student.grid_mdp(layout, 0.2, 0.0)
    expect(
        transitions[0], what="transitions[0], from the top left", picture=pictures.moves(layout, 0)
    )


@exercise("grid_mdp")
@weight(1)
def test_exits(student, expect):
    """In the classic grid the exits lead to the end state, which leads to itself."""
    transitions, _ = student.grid_mdp(CLASSIC, 0.2, 0.0)
    expect(transitions, what="the transitions", picture=pictures.moves(CLASSIC))


@exercise("grid_mdp")
@weight(1)
def test_rewards(student, draw, expect):
    """An open cell pays the living reward, an exit its own reward, and the end state nothing."""
    layout = random_layout(draw, 2, 4, walls=1, exits=[5.0, -2.5, 0.0])
    model = student.grid_mdp(layout, 0.2, -0.3)
    picture = pictures.by_action(layout, "The reward for each action")
    expect(paid(*model), what="the reward for each state and action", picture=picture)


@exercise("grid_mdp")
@weight(1)
def test_any_layout(student, draw, expect):
    """The transitions are right for another layout and another noise."""
    layout = random_layout(draw, 4, 3, walls=3, exits=[2.0, 0.0])
    transitions, _ = student.grid_mdp(layout, 0.3, 0.0)
    expect(transitions, what="the transitions", picture=pictures.moves(layout))


def play(work, transitions, rewards, start, max_steps, episodes):
    """In one Environment, for each (seed, actions) of `episodes`: reset, then take the actions."""
    env = work.Environment(transitions, rewards, start, max_steps)
    return [[env.reset(seed=seed), *map(env.step, actions)] for seed, actions in episodes]


def columns(episode):
    """Split an episode that `play` returned into its states, rewards and two lists of flags."""
    first, *steps = episode
    assert has_form(first, 2), f"reset should return (state, {{}}), but returned {first!r}."
    for step in steps:
        assert has_form(step, 5), (
            "step should return (next_state, reward, terminated, truncated, {}), "
            f"but returned {step!r}."
        )
    states, rewards, terminated, truncated, _ = zip(*steps, strict=True)
    return np.array([first[0], *states]), rewards, terminated, truncated


def has_form(result, length):
    return (
        isinstance(result, tuple | list) and len(result) == length and isinstance(result[-1], dict)
    )


def endless_mdp():
    """Return an MDP that hops at random among three states, and never reaches its end state."""
    return np.tile([1 / 3, 1 / 3, 1 / 3, 0.0], (4, 2, 1)), np.zeros((4, 2, 4))


@exercise("Environment")
@weight(1)
def test_an_episode(student, draw, expect):
    """An episode leaves the start, follows the model, and terminates at the end state."""
    transitions = np.eye(4)[[[1, 2], [0, 1], [3, 1], [3, 3]]]  # every move is certain
    (episode,) = student.run(play, transitions, draw.normal(4, 2, 4), 1, 50, [(5, [1, 0, 1, 0])])
    states, rewards, terminated, truncated = columns(episode)
    expect(states, what="the states, from the one that reset returned")
    expect(rewards, what="the rewards")
    expect([terminated, truncated], what="terminated (first row) and truncated (second row)")


@exercise("Environment")
@weight(1)
def test_truncation_and_reset(student, expect):
    """An episode is truncated at step max_steps, and reset restarts the state and the count."""
    transitions = np.eye(5)[[[1], [2], [3], [1], [4]]]
    episodes = [(5, [0, 0, 0]), (None, [0, 0, 0])]
    first, second = map(columns, student.run(play, transitions, np.ones((5, 1, 5)), 0, 3, episodes))
    expect([first[3], second[3]], what="truncated, in two episodes of three steps")
    expect([first[2], second[2]], what="terminated, in the same episodes")
    expect([first[0], second[0]], what="the states of the same episodes")


def first_steps(work, transitions, rewards, start, action, seed, count):
    """In `count` episodes of one Environment, take one step. Only the first reset has a seed."""
    env = work.Environment(transitions, rewards, start, 50)
    outcomes = []
    for episode in range(count):
        env.reset(seed=None if episode else seed)
        outcomes.append(env.step(action)[:2])
    return np.array([state for state, _ in outcomes]), np.array([pay for _, pay in outcomes])


def shares(choices, options):
    return [np.mean(np.asarray(choices) == option) for option in range(options)]


@exercise("Environment")
@weight(1)
def test_next_state_is_sampled(student, draw, expect):
    """The next state is drawn from the model, and the reward is that of the state drawn."""
    transitions, rewards = np.full((6, 2, 6), 1 / 6), draw.normal(6, 2, 6)
    # One likely state among several rare ones: a wrong way to draw shows in few steps.
    transitions[2, 1], possible = [0.1, 0.55, 0.0, 0.1, 0.15, 0.1], [0, 1, 3, 4, 5]
    states, pay = student.run(first_steps, transitions, rewards, 2, 1, random_seed(draw), 300)
    what = "the share of steps that reach each state"
    expect(shares(states, 6), equals=transitions[2, 1], atol=0.175, what=what)  # 6 sigma
    expect(np.unique(states), equals=possible, what="the states that were ever reached")
    what = f"the mean reward on reaching states {possible}"
    expect([pay[states == s].mean() for s in possible], equals=rewards[2, 1, possible], what=what)


@exercise("Environment")
@weight(1)
def test_seeding(student, expect):
    """A seed, even 0, fixes the episodes after it. A reset without one gives a new episode."""
    # Two independent episodes of 20 steps agree once in 3**20 times.
    episodes = [(seed, [0] * 20) for seed in (0, None, 0, None, 7, None, 7)]
    played = student.run(play, *endless_mdp(), 0, 100, episodes)
    a, b, c, d, e, f, g = (columns(episode)[0].tolist() for episode in played)
    expect(e == g, equals=True, what="whether seed 7 gives the same episode twice")
    expect(a == c, equals=True, what="whether seed 0 gives the same episode twice")
    expect(a != e, equals=True, what="whether seeds 0 and 7 give different episodes")
    expect(e != f, equals=True, what="whether a reset without a seed gives a new episode")
    expect(
        b == d, equals=True, what="whether the second episode after seed 0 is the same each time"
    )


class Recording:
    """An environment that plays back a fixed episode, and notes what it is asked to do."""

    def __init__(self, states, rewards, ending):
        flags = [(False, False)] * (len(rewards) - 1)
        flags.append((ending == "terminated", ending == "truncated"))
        self._first = int(states[0])
        self._script = [
            (int(state), float(reward), *flag, {})
            for state, reward, flag in zip(states[1:], rewards, flags, strict=True)
        ]
        self.seeds, self.actions = [], []

    def reset(self, seed=None):
        self.seeds.append(seed)
        self._playing = iter(self._script)
        return self._first, {}

    def step(self, action):
        self.actions.append(action)
        return next(self._playing, (0, 0.0, True, True, {}))


def follow(work, policy, states, rewards, ending, seed):
    """Call rollout on an environment that replays `states` and `rewards`, then ends as stated."""
    env = Recording(states, rewards, ending)
    return work.rollout(env, policy, seed), np.array(env.actions), env.seeds


def expect_rollout(student, draw, expect, steps, ending, seed):
    policy = draw.permutation(7)
    states = np.resize(draw.permutation(7), steps + 1)
    rewards = draw.normal(steps)
    if steps > 2:
        rewards[:2] = 1.0, -1.0  # what the classic exits pay, although the episode goes on
    result, taken, seeds = student.run(follow, policy, states, rewards, ending, seed)
    expect(result, what="(states, actions, rewards)")
    expect(taken, what="the actions passed to env.step")
    expect(f"{seeds}", equals=f"{[seed]}", what="the seed of each call to env.reset")


@exercise("rollout")
@weight(1)
def test_rollout_until_terminated(student, draw, expect):
    """The rollout follows the policy, and records every step until the episode terminates."""
    expect_rollout(student, draw, expect, 4, "terminated", seed=11)


@exercise("rollout")
@weight(1)
def test_rollout_until_truncated(student, draw, expect):
    """The rollout also stops when the episode is truncated."""
    expect_rollout(student, draw, expect, 5, "truncated", seed=0)


@exercise("discounted_returns")
@weight(1)
def test_returns_of_integer_rewards(student, expect):
    """Each return adds up the rewards from that step on, as floats, for any gamma from 0 to 1."""
    rewards = np.array([3, 0, -2, 5])
    expect(student.discounted_returns(rewards, 0.5), equals=[3.125, 0.25, 0.5, 5.0])
    expect(student.discounted_returns(rewards, 1.0), equals=[6.0, 3.0, 3.0, 5.0])
    expect(student.discounted_returns(rewards, 0.0), equals=[3.0, 0.0, -2.0, 5.0])


@exercise("discounted_returns")
@weight(1)
def test_returns_of_any_episode(student, draw, expect):
    """The returns are right for any episode, and the rewards are left unchanged."""
    expect(student.discounted_returns(draw.normal(6), 0.9))
    expect.unchanged()


@exercise("q_values")
@weight(1)
def test_q_values_on_the_grid(student, expect):
    """On the classic grid, an action is worth its reward plus the discounted value that follows."""
    q = student.q_values(TWO_SWEEPS, *classic_mdp(-0.04), 0.9)
    expect(q, picture=pictures.by_action(CLASSIC, "Q-values"))


@exercise("q_values")
@weight(1)
def test_q_values_of_any_mdp(student, draw, expect):
    """Rewards may depend on the next state. The arguments are left unchanged."""
    expect(student.q_values(draw.normal(3), *random_mdp(draw, 3, 2), 0.7))
    expect.unchanged()


@exercise("q_values")
@weight(1)
def test_q_values_from_integer_values(student, expect):
    """The result holds floats, even if the values are integers."""
    transitions = np.array([[[0.75, 0.25]], [[0.0, 1.0]]])
    rewards = np.array([[[1.0, 3.0]], [[9.0, -1.0]]])
    expect(student.q_values(np.array([2, 5]), transitions, rewards, 0.5), equals=[[2.875], [1.5]])


@exercise("bellman_update", needs=["q_values"])
@weight(1)
def test_a_sweep_of_the_grid(student, expect):
    """A sweep of the classic grid gives each state the value of its best action."""
    updated = student.bellman_update(TWO_SWEEPS, *classic_mdp(-0.04), 0.9)
    expect(updated, picture=pictures.values(CLASSIC))


@exercise("bellman_update")
@weight(2)
def test_a_sweep_of_any_mdp(student, draw, expect):
    """In any MDP the new values come from the old ones alone, which are left unchanged."""
    expect(student.bellman_update(draw.normal(5), *random_mdp(draw, 5, 3), 0.8))
    expect.unchanged()


@exercise("bellman_update")
@weight(1)
def test_a_sweep_can_lower_values(student, draw, expect):
    """When every action costs something, the values fall below zero."""
    transitions, _ = random_mdp(draw, 3, 6)
    costs = draw.uniform(3, 6, 3, low=-3, high=-1)
    expect(student.bellman_update(draw.uniform(3), transitions, costs, 0.5))


@exercise("bellman_update")
@weight(1)
def test_a_sweep_from_integer_values(student, expect):
    """The result holds floats, even if the values are integers."""
    values = np.array([0, 0, 0, 1, 0, 0, -1, 0, 0, 0, 0, 0])
    updated = student.bellman_update(values, *classic_mdp(), 0.9)
    expect(updated, equals=TWO_SWEEPS, picture=pictures.values(CLASSIC))


@exercise("value_iteration", needs=["bellman_update", "q_values"])
@weight(1)
def test_abbeels_table(student, expect):
    """With gamma = 0.9 and no living reward, the classic grid has Abbeel's published values."""
    values = student.value_iteration(*classic_mdp(), 0.9, 1e-5)
    expect(values, equals=ABBEEL, atol=0.006, picture=pictures.values(CLASSIC, 0.006))


@exercise("value_iteration")
@weight(1)
def test_russell_and_norvigs_table(student, expect):
    """With gamma = 1 and a living reward of -0.04, the grid has Russell and Norvig's values."""
    values = student.value_iteration(*classic_mdp(-0.04), 1.0, 1e-5)
    expect(values, equals=RUSSELL_NORVIG, atol=0.001, picture=pictures.values(CLASSIC, 0.001))


@exercise("value_iteration")
@weight(1)
def test_falling_values_converge(student, draw, expect):
    """Values that fall converge too, even if it takes hundreds of sweeps."""
    transitions, _ = random_mdp(draw, 4, 2)
    costs = draw.uniform(4, 2, 4, low=-0.4, high=-0.1)
    expect(student.value_iteration(transitions, costs, 0.98, 1e-3), atol=0.06)


def separate_loops(pay):
    """Return an MDP with one action, in which state s leads to itself and pays pay[s]."""
    transitions = np.eye(len(pay))[:, None]
    return transitions, transitions * pay


@exercise("value_iteration")
@weight(1)
def test_when_to_stop(student, draw, expect):
    """The sweeps stop when the largest change is below the tolerance, give or take one sweep."""
    pay = np.array([0.0, -1.2, -1.1, -1.0, *draw.uniform(3, low=0.05, high=0.3)])
    # The sweeps on either side of the last one are less than the tolerance away from it.
    expect(student.value_iteration(*separate_loops(pay), 0.9, 0.1), atol=0.101)


def checked(policy, states, actions):
    """Return the policy as an array, having made sure that it holds one real action a state."""
    policy = np.asarray(policy)
    assert policy.shape == (states,), f"A policy has shape ({states},) here, not {policy.shape}."
    assert policy.dtype.kind in "iu" and set(policy) <= set(range(actions)), (
        f"A policy holds integers from 0 to {actions - 1} here, but yours is {policy}."
    )
    return policy


def twice(transitions, rewards):
    """Give each of an MDP's A actions a copy, so that actions a and a + A always tie."""
    return np.tile(transitions, (1, 2, 1)), np.tile(rewards, (1, 2, 1))


@exercise("greedy_policy", needs=["q_values"])
@weight(1)
def test_greedy_in_any_mdp(student, draw, expect):
    """The greedy action is best for the reward and the discounted next value together."""
    expect(student.greedy_policy(3 * draw.normal(14), *random_mdp(draw, 14, 5), 0.3))


@exercise("greedy_policy")
@weight(1)
def test_greedy_on_the_grid(student, expect):
    """On the classic grid, the greedy policy allows for the drift."""
    policy = checked(student.greedy_policy(RUSSELL_NORVIG, *classic_mdp(-0.04), 1.0), 12, 4)
    expect(policy[OPEN], what=f"the actions in states {OPEN}", picture=pictures.policy(CLASSIC))


@exercise("greedy_policy")
@weight(1)
def test_greedy_with_ties(student, draw, expect):
    """Any best action will do, even if all are bad. Here actions 3 to 5 are copies of 0 to 2."""
    transitions, rewards = twice(*random_mdp(draw, 8, 3))
    policy = checked(student.greedy_policy(draw.normal(8), transitions, rewards - 5, 0.9), 8, 6)
    expect(policy % 3, what="the actions, modulo 3")


@exercise("policy_evaluation")
@weight(1)
def test_a_poor_policy_on_the_grid(student, expect):
    """The values are those of the given policy, here "always east", and not of the best one."""
    values = student.policy_evaluation(np.full(12, 1), *classic_mdp(-0.04), 0.9)
    expect(values, atol=2e-3, picture=pictures.values(CLASSIC, 2e-3))


@exercise("policy_evaluation")
@weight(1)
def test_a_policy_in_any_mdp(student, draw, expect):
    """Each state uses its own action, and rewards may depend on the next state."""
    policy = draw.permutation(5) % 3
    expect(student.policy_evaluation(policy, *random_mdp(draw, 5, 3), 0.7), atol=2e-3)


@exercise("policy_evaluation")
@weight(1)
def test_a_far_sighted_policy(student, draw, expect):
    """With gamma near 1, rewards that are hundreds of steps away still count."""
    transitions, _ = random_mdp(draw, 3, 2)
    costs = draw.uniform(3, 2, 3, low=-1, high=-0.2)
    expect(student.policy_evaluation(draw.permutation(3) % 2, transitions, costs, 0.98), atol=0.01)


def distinct(policies):
    """Drop the repeats of the last policy, since the round that did nothing is optional."""
    policies = [np.asarray(policy) for policy in policies]
    while len(policies) > 1 and np.array_equal(policies[-1], policies[-2]):
        policies.pop()
    return np.array(policies)


def corridor(length):
    """Return an MDP in which action 0 stays for a small reward and action 1 walks to a prize."""
    here = np.arange(length)
    transitions = np.eye(length)[np.stack([here, np.minimum(here + 1, length - 1)], axis=1)]
    rewards = np.zeros_like(transitions)
    rewards[:, 0], rewards[-1, 1] = 0.01, 1.0
    return transitions, rewards


@exercise("policy_iteration", needs=["policy_evaluation", "greedy_policy", "q_values"])
@weight(1)
def test_every_round_is_listed(student, expect):
    """In a corridor with a prize at its far end, each round turns one more state towards it."""
    transitions, rewards = corridor(4)
    for scale in (1.0, 1e-4):  # a small gain is still a gain
        first = np.zeros(4, dtype=int)
        policies = student.policy_iteration(first, transitions, scale * rewards, 0.9)
        expect(distinct(policies), what="the policies, one to a row")


@exercise("policy_iteration")
@weight(1)
def test_rounds_in_any_mdp(student, draw, expect):
    """Each policy is greedy for the values of the one before. The first is left unchanged."""
    policies = student.policy_iteration(draw.integers(0, 3, 12), *random_mdp(draw, 12, 3), 0.9)
    expect(distinct(policies), what="the policies, one to a row")
    expect.unchanged()


@exercise("policy_iteration")
@weight(1)
def test_the_last_policy_is_optimal(student, expect):
    """On the classic grid, the rounds lead from "always south" to the optimal policy."""
    policies = student.policy_iteration(np.full(12, 2), *classic_mdp(-0.04), 0.9)
    last = checked(policies[-1], 12, 4)
    expect(last[OPEN], what=f"the last policy in states {OPEN}", picture=pictures.policy(CLASSIC))


def choose(work, action_values, epsilon, seed, count):
    """Call epsilon_greedy `count` times with one generator."""
    rng = np.random.default_rng(seed)
    return np.array([work.epsilon_greedy(action_values.copy(), epsilon, rng) for _ in range(count)])


def action_shares(choices, actions):
    assert np.shape(choices)[1:] == () and np.asarray(choices).dtype.kind in "iu", (
        f"An action is one integer, but epsilon_greedy returned {choices[0]!r}."
    )
    return shares(choices, actions)


@exercise("epsilon_greedy")
@weight(1)
def test_how_often_each_action_is_chosen(student, draw, expect):
    """Exploring picks among all A actions, so the best one has 1 - epsilon + epsilon / A."""
    choices = student.run(choose, np.array([0.2, 0.9, -1.5]), 0.75, random_seed(draw), 1200)
    what = "the share of each action"
    expect(action_shares(choices, 3), equals=[0.25, 0.5, 0.25], atol=0.087, what=what)  # 6 sigma


@exercise("epsilon_greedy")
@weight(1)
def test_never_and_always_exploring(student, draw, expect):
    """With epsilon = 0 the action is always the best. With epsilon = 1 it can be any."""
    action_values, seed = np.array([-3.0, -2.0, -4.0, -0.5, -1.0]), random_seed(draw)
    choices = student.run(choose, action_values, 0.0, seed, 200)
    what = "the share of each action"
    expect(action_shares(choices, 5), equals=[0.0, 0.0, 0.0, 1.0, 0.0], what=what)
    choices = student.run(choose, action_values, 1.0, seed, 100)  # misses one once in 10**9 times
    chosen = np.array(action_shares(choices, 5)) > 0
    expect(chosen, equals=[True] * 5, what="whether each action is ever chosen")


def choose_with_seeds(work, action_values, epsilon, seeds):
    """For each seed, call epsilon_greedy 40 times with one generator."""
    return [choose(work, action_values, epsilon, seed, 40) for seed in seeds]


@exercise("epsilon_greedy")
@weight(1)
def test_randomness_comes_from_rng(student, expect):
    """The generator's seed decides the choices, even between actions that tie."""
    a, b, c = student.run(choose_with_seeds, np.array([0.1, 0.7, 0.3, 0.7]), 0.5, [1, 1, 2])
    expect(np.array_equal(a, b), equals=True, what="whether one seed gives the same choices twice")
    expect(not np.array_equal(a, c), equals=True, what="whether two seeds give different choices")


@exercise("q_learning_update")
@weight(1)
def test_a_step_towards_the_target(student, expect):
    """One entry moves a fraction alpha of the way to the target."""
    q = np.array([[0.5, 0.0, 0.3], [0.2, 1.0, -2.0]])
    updated = student.q_learning_update(q, 0, 0, -0.1, 1, False, 0.25, 0.9)
    expect(updated, equals=[[0.575, 0.0, 0.3], [0.2, 1.0, -2.0]])


@exercise("q_learning_update")
@weight(1)
def test_the_table_is_new(student, draw, expect):
    """The best next action counts even if its value is negative, and `q` is left unchanged."""
    q = draw.uniform(4, 3, low=-3, high=-1)
    expect(student.q_learning_update(q, 2, 1, 0.7, 3, False, 0.4, 0.8))
    expect.unchanged()


def update_with_numpy_flag(work, q, state, action, reward, next_state, terminated, alpha, gamma):
    """Call q_learning_update with `terminated` as np.bool_, which a NumPy comparison gives."""
    flag = np.bool_(terminated)
    return work.q_learning_update(q, state, action, reward, next_state, flag, alpha, gamma)


@exercise("q_learning_update")
@weight(1)
def test_no_future_after_the_end(student, draw, expect):
    """After a step that terminates, the target is the reward alone. The flag may be NumPy's."""
    q = draw.uniform(4, 3, low=1, high=3)
    expect(student.q_learning_update(q, 1, 2, -1.0, 0, True, 0.3, 0.9))
    expect.unchanged()
    expect(student.run(update_with_numpy_flag, q, 3, 0, 0.5, 2, True, 0.6, 0.8))


@exercise("state_distributions")
@weight(0)
def test_spreading_over_the_grid(student, expect):
    """Going north from the classic grid's bottom left, the probability spreads step by step."""
    distributions = student.state_distributions(np.full(12, 0), classic_mdp()[0], 7, 2)
    expect(distributions, picture=pictures.distributions(CLASSIC))


@exercise("state_distributions")
@weight(0)
def test_spreading_in_any_mdp(student, draw, expect):
    """Each state uses its own action."""
    expect(student.state_distributions(draw.permutation(4) % 3, random_mdp(draw, 4, 3)[0], 2, 5))


@exercise("belief_update")
@weight(0)
def test_move_then_observe(student, expect):
    """The belief first follows the move, then weighs the observation, and sums to 1."""
    transitions = np.array([[[0.2, 0.8]], [[0.0, 1.0]]])
    sensor = np.array([[0.1, 0.9], [0.85, 0.15]])
    belief = student.belief_update(np.array([1.0, 0.0]), 0, 1, transitions, sensor)
    expect(belief, equals=[0.6, 0.4])


@exercise("belief_update")
@weight(0)
def test_belief_in_any_mdp(student, draw, expect):
    """The update is right for any action and any sensor."""
    belief, sensor = draw.rng.dirichlet(np.ones(5)), draw.rng.dirichlet(np.ones(4), size=5)
    expect(student.belief_update(belief, 2, 3, random_mdp(draw, 5, 3)[0], sensor))
