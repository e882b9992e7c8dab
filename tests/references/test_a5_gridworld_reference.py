"""The gridworld references against the published tables, pymdptoolbox and Gymnasium."""

import itertools
import subprocess
import sys
from pathlib import Path

import gymnasium
import mdptoolbox.example
import mdptoolbox.mdp
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from labkit.gridworld import CLASSIC, OPEN, classic_mdp

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def a5(reference):
    return reference("a5_gridworld")


@pytest.fixture(params=["grid", "forest", "random", "as many actions as states"])
def model(request, a5):
    if request.param == "grid":
        return a5.grid_mdp(CLASSIC, 0.3, -0.1)
    if request.param == "forest":
        transitions, rewards = mdptoolbox.example.forest(S=8)
        return transitions.swapaxes(0, 1), np.repeat(rewards[..., None], 8, axis=2)
    rng = np.random.default_rng(0)
    states, actions = (9, 4) if request.param == "random" else (5, 5)
    transitions = rng.dirichlet(np.full(states, 0.3), size=(states, actions))
    return transitions, rng.normal(size=transitions.shape)


def action_first(model):
    """pymdptoolbox indexes its arrays by [action, state, next state]."""
    return [array.swapaxes(0, 1) for array in model]


def test_abbeels_table(a5):
    values = np.zeros(12)
    for _ in range(100):
        values = a5.bellman_update(values, *a5.grid_mdp(CLASSIC), 0.9)
    assert values[OPEN].round(2).tolist() == [0.64, 0.74, 0.85, 0.57, 0.57, 0.49, 0.43, 0.48, 0.28]


def test_russell_and_norvigs_table(a5):
    values = a5.value_iteration(*a5.grid_mdp(CLASSIC, living_reward=-0.04), 1.0)
    published = [0.812, 0.868, 0.918, 0.762, 0.660, 0.705, 0.655, 0.611, 0.388]
    assert values[OPEN].round(3).tolist() == published


def test_the_recorded_grid_is_the_references(a5):
    np.testing.assert_allclose(classic_mdp(-0.04), a5.grid_mdp(CLASSIC, 0.2, -0.04))


@pytest.mark.parametrize("gamma", [0.5, 1.0])
def test_sweeps_match_pymdptoolbox(a5, model, gamma):
    values = np.random.default_rng(1).normal(size=len(model[0]))
    solver = mdptoolbox.mdp.FiniteHorizon(*action_first(model), gamma, N=6, h=values)
    solver.run()
    for stage in reversed(range(6)):
        values = a5.bellman_update(values, *model, gamma)
        np.testing.assert_allclose(values, solver.V[:, stage], atol=1e-12)


def test_both_planners_match_pymdptoolbox(a5, model):
    solver = mdptoolbox.mdp.PolicyIteration(*action_first(model), 0.9)
    solver.run()
    values = a5.value_iteration(*model, 0.9, 1e-10)
    np.testing.assert_allclose(values, solver.V, atol=1e-8)
    last = a5.policy_iteration(np.zeros(len(values), dtype=int), *model, 0.9)[-1]
    # Policies may break ties differently, so compare what they are worth.
    for policy in (last, a5.greedy_policy(values, *model, 0.9), np.array(solver.policy)):
        np.testing.assert_allclose(a5.policy_evaluation(policy, *model, 0.9), solver.V, atol=1e-8)


def test_evaluation_matches_pymdptoolbox(a5, model):
    states, actions, _ = model[0].shape
    policy = np.random.default_rng(2).integers(actions, size=states)
    solver = mdptoolbox.mdp.PolicyIteration(*action_first(model), 0.9, policy0=policy, max_iter=1)
    solver.run()
    np.testing.assert_allclose(a5.policy_evaluation(policy, *model, 0.9), solver.V, atol=1e-10)


class Adapter(gymnasium.Env):
    """Adds the spaces and the base class that Gymnasium asks for, and passes the rest through."""

    def __init__(self, env):
        self.env = env
        self.observation_space = gymnasium.spaces.Discrete(env.transitions.shape[0])
        self.action_space = gymnasium.spaces.Discrete(env.transitions.shape[1])

    def reset(self, *, seed=None, options=None):
        result = self.env.reset(seed=seed)
        self.np_random = self.env.rng  # so that the checker inspects the generator really in use
        return result

    def step(self, action):
        return self.env.step(action)


@pytest.mark.filterwarnings("error")
def test_the_environment_passes_gymnasiums_checker(a5):
    check_env(Adapter(a5.Environment(*a5.grid_mdp(CLASSIC), a5.START)), skip_render_check=True)


def test_rollout_plays_a_gymnasium_environment(a5):
    lake = gymnasium.make("FrozenLake-v1", is_slippery=False)
    down, right = 1, 2
    policy = np.full(16, down)
    policy[[8, 13, 14]] = right
    states, _, rewards = a5.rollout(lake, policy, seed=0)
    assert states.tolist() == [0, 4, 8, 9, 13, 14, 15]
    np.testing.assert_allclose(a5.discounted_returns(rewards, 0.9), 0.9 ** np.arange(5, -1, -1))


def test_sampled_episodes_match_the_exact_results(a5):
    model, policy = a5.grid_mdp(CLASSIC, 0.2, -0.04), np.full(12, 1)
    env = a5.Environment(*model, a5.START)
    env.reset(seed=0)
    episodes = [a5.rollout(env, policy) for _ in range(3000)]
    mean = np.mean([a5.discounted_returns(rewards, 0.9)[0] for *_, rewards in episodes])
    assert mean == pytest.approx(a5.policy_evaluation(policy, *model, 0.9)[a5.START], abs=0.04)
    third = np.bincount([states[3] for states, *_ in episodes], minlength=12) / len(episodes)
    exact = a5.state_distributions(policy, model[0], a5.START, 3)[3]
    np.testing.assert_allclose(third, exact, atol=0.04)


def test_q_learning_reaches_pymdptoolboxs_values_without_noise(a5):
    transitions, rewards = model = a5.grid_mdp(CLASSIC, 0.0, -0.04)
    solver = mdptoolbox.mdp.PolicyIteration(*action_first(model), 0.9)
    solver.run()
    q = np.zeros((12, 4))
    for _, state, action in itertools.product(range(30), range(11), range(4)):
        after = transitions[state, action].argmax()
        reward = rewards[state, action, after]
        q = a5.q_learning_update(q, state, action, reward, after, after == 11, 1.0, 0.9)
    np.testing.assert_allclose(q.max(axis=1), solver.V, atol=1e-10)


def test_beliefs_match_a_sum_over_all_paths(a5):
    rng = np.random.default_rng(3)
    transitions, sensor = rng.dirichlet(np.ones(4), (4, 2)), rng.dirichlet(np.ones(3), 4)
    prior = rng.dirichlet(np.ones(4))
    joint = np.zeros(4)
    for a, b, c in np.ndindex(4, 4, 4):
        joint[c] += (
            prior[a] * transitions[a, 1, b] * sensor[b, 2] * transitions[b, 0, c] * sensor[c, 1]
        )
    belief = a5.belief_update(prior, 1, 2, transitions, sensor)
    belief = a5.belief_update(belief, 0, 1, transitions, sensor)
    np.testing.assert_allclose(belief, joint / joint.sum())


def test_the_tests_and_given_code_load_neither_torch_nor_matplotlib():
    folders = [str(ROOT / top / "a5_gridworld") for top in ("assignments", "autograder/hidden")]
    script = (
        f"import sys; sys.path += {folders!r}\n"
        "import test_a5_gridworld_hidden, labkit.runtime\n"
        "labkit.runtime.seed_everything()\n"
        "print(*{'torch', 'matplotlib'} & set(sys.modules))"
    )
    result = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert result.stdout.strip() == ""
