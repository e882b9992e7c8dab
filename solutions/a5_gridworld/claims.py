"""What the gridworld experiments must show. This runs as the solved notebook's last cell."""

import numpy as np

from labkit.gridworld import CLASSIC as RECORDED
from labkit.gridworld import OPEN

NORTH, EAST, SOUTH, WEST = range(4)

assert CLASSIC == RECORDED, "The notebook and the tests should use the same classic grid."

means = {name: returns.mean() for name, returns in route_returns.items()}
for name, policy in ROUTES.items():
    exact = policy_evaluation(policy, *grid_mdp(CLASSIC), 0.9)[START]
    assert abs(means[name] - exact) < 0.04, f"Going {name} averages {means[name]}, not {exact}."
assert means["over the wall"] > means["under the wall"] + 0.07, "The safe route should earn more."

table = [0.64, 0.74, 0.85, 0.57, 0.57, 0.49, 0.43, 0.48, 0.28]
assert sweeps[100][OPEN].round(2).tolist() == table, "100 sweeps should give Abbeel's table."
assert abbeel[0][OPEN].round(2).tolist() == table, "Value iteration should give Abbeel's table."
table = [0.812, 0.868, 0.918, 0.762, 0.660, 0.705, 0.655, 0.611, 0.388]
assert russell_norvig[0][OPEN].round(3).tolist() == table, "Russell and Norvig's table differs."
assert sweeps[5][START] == 0 < sweeps[6][START], "The +1 should reach the start at sweep 6."

assert len({tuple(policy[OPEN]) for policy in by_cost.values()}) == 4, "Each cost should matter."
assert by_cost[-0.01][5] == WEST, "When living is cheap, the robot should walk into the wall."
assert by_cost[-2.0][5] == EAST, "When living is dear, the robot should take the -1 exit."

CLIFF_START, NEAR, FAR, TOP = 12, 10, 11, 1
for (noise, gamma), policy in by_setting.items():
    visited = state_distributions(policy, grid_mdp(CLIFF, noise)[0], CLIFF_START, 200).sum(axis=0)
    assert visited[FAR if gamma > 0.5 else NEAR] > 0.75, "The discount should decide the exit."
    assert (visited[TOP] > 0.5) == (noise > 0), "The noise should decide the route."

assert len(rounds) <= 5, "Policy iteration should need only a handful of rounds."
assert np.allclose(round_values[-1], abbeel[0], atol=1e-5), "Both planners should agree."
assert (np.diff(round_values, axis=0) > -1e-9).all(), "No round should make any state worse."

final = {label: runs[:, -1].mean() for label, runs in curves.items()}
for label in ("ε = 0.3", "ε = 1"):
    assert final[label] > optimal_values[START] - 0.02, f"{label} should come near the optimum."
assert final["ε = 0"] < optimal_values[START] - 0.2, "Without exploring, it should be stuck."
assert (learned_q["ε = 0"][OPEN] == 0).mean() > 0.5, "Without exploring, most actions go untried."

over, under = (visits[name][OPEN] / visits[name][OPEN].sum() for name in ROUTES)
shift = np.abs(over - under).sum() / 2
assert shift > 0.5, "The two routes should visit mostly different states."
assert beliefs[-1][2] > 0.8, "The lost robot should find itself."

print(
    "mean returns:", {name: round(float(mean), 3) for name, mean in means.items()},
    f"\npolicy iteration: {len(rounds)} policies",
    f"\nQ-learning, against {optimal_values[START]:.3f}:",
    {label: round(float(value), 3) for label, value in final.items()},
    f"\nshift in visits: {shift:.2f}, final belief: {beliefs[-1][2]:.2f}",
)  # fmt: skip
