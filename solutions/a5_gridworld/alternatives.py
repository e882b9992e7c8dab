"""Right answers to the gridworld assignment that are written differently from the reference."""

import itertools

import numpy as np

from labgrade.catalogue import alternative


@alternative("grid_mdp")
def rewards_only_where_possible(layout, noise=0.2, living_reward=0.0):
    height, width = len(layout), len(layout[0])
    cells = [(r, c) for r in range(height) for c in range(width) if layout[r][c] != "#"]
    size = len(cells) + 1
    transitions, rewards = np.zeros((size, 4, size)), np.zeros((size, 4, size))
    for (s, (r, c)), (a, (dr, dc)) in itertools.product(enumerate(cells), enumerate(MOVES)):
        if isinstance(layout[r][c], float):
            transitions[s, a, -1], rewards[s, a, -1] = 1, layout[r][c]
            continue
        for y, x, p in ((dr, dc, 1 - noise), (dc, dr, noise / 2), (-dc, -dr, noise / 2)):
            free = 0 <= r + y < height and 0 <= c + x < width and layout[r + y][c + x] != "#"
            target = cells.index((r + y, c + x)) if free else s
            transitions[s, a, target] += p
            rewards[s, a, target] = living_reward
    transitions[-1, :, -1] = 1
    return transitions, rewards


@alternative("grid_mdp")
def mixing_certain_moves_in_float32(layout, noise=0.2, living_reward=0.0):
    kinds = [kind for row in layout for kind in row if kind != "#"]
    free = np.pad([[kind != "#" for kind in row] for row in layout], 1)
    number = free.cumsum().reshape(free.shape) - 1
    end = len(kinds)
    target = np.full((end + 1, 4), end)
    for s, here in enumerate(np.argwhere(free)):
        if kinds[s] == ".":
            target[s] = [number[y, x] if free[y, x] else s for y, x in here + MOVES]
    certain = np.eye(end + 1, dtype=np.float32)[target]
    sideways = np.roll(certain, 1, axis=1) + np.roll(certain, -1, axis=1)
    pay = np.float32([living_reward if kind == "." else kind for kind in kinds] + [0])
    transitions = (1 - noise) * certain + noise / 2 * sideways
    return transitions, np.broadcast_to(pay[:, None, None], certain.shape)


@alternative("Environment")
class ByInverseCdf:
    def step(self, action):
        before = self.state
        cumulative = self.transitions[before, action].cumsum()
        self.state = np.searchsorted(cumulative, self.rng.random() * cumulative[-1], side="right")
        self.steps += 1
        terminated = self.state + 1 == self.transitions.shape[0]
        reward = self.rewards[before, action, self.state]
        return self.state, reward, terminated, self.steps == self.max_steps, {}


@alternative("Environment")
class WithACountdown:
    def reset(self, *, seed=None):
        self.rng = self.rng if seed is None else np.random.RandomState(seed)
        self.position, self.left = self.start, self.max_steps
        return self.start, {}

    def step(self, action):
        drawn = self.rng.multinomial(1, self.transitions[self.position][action])
        reward = drawn @ self.rewards[self.position][action]
        self.position, self.left = drawn.argmax(), self.left - 1
        over = bool(drawn[-1])
        return self.position, reward, over, not over and self.left == 0, {"left": self.left}


@alternative("rollout")
def as_lists(env, policy, seed=None):
    states, rewards, done = [env.reset(seed)[0]], [], False
    while not done:
        outcome = env.step(policy[states[-1]])
        states += [outcome[0]]
        rewards += [outcome[1]]
        done = any(outcome[2:4])
    return states, [policy[state] for state in states[:-1]], rewards


@alternative("rollout")
def with_a_generator(env, policy, seed=None):
    def steps(state):
        terminated = truncated = False
        while not terminated and not truncated:
            state, reward, terminated, truncated, _ = env.step(action=policy[state])
            yield state, reward

    first, _ = env.reset(seed=seed)
    later, rewards = zip(*steps(first), strict=True)
    states = np.int32([first, *later])
    return states, policy[states[:-1]], np.float32(rewards)


@alternative("discounted_returns")
def from_the_definition(rewards, gamma):
    n = len(rewards)
    return np.array([sum(gamma ** (k - t) * rewards[k] for k in range(t, n)) for t in range(n)])


@alternative("discounted_returns")
def with_a_matrix_in_float32(rewards, gamma):
    t = np.arange(len(rewards))
    return np.float32(np.triu(gamma ** np.abs(t - t[:, None]))) @ np.float32(rewards)


@alternative("q_values")
def q_with_loops(values, transitions, rewards, gamma):
    q = np.zeros(transitions.shape[:2])
    for s, a, successor in np.ndindex(transitions.shape):
        q[s, a] += transitions[s, a, successor] * (
            rewards[s, a, successor] + gamma * values[successor]
        )
    return q


@alternative("q_values")
def q_with_einsum_in_float32(values, transitions, rewards, gamma):
    values, transitions, rewards = map(np.float32, (values, transitions, rewards))
    return np.einsum("san,san->sa", transitions, rewards) + gamma * transitions @ values


@alternative("bellman_update")
def sweep_with_loops(values, transitions, rewards, gamma):
    states, actions, _ = transitions.shape

    def worth(s, a):
        return sum(
            transitions[s, a, n] * (rewards[s, a, n] + gamma * values[n]) for n in range(states)
        )

    return np.array([max(worth(s, a) for a in range(actions)) for s in range(states)])


@alternative("bellman_update")
def sweep_action_by_action_in_float32(values, transitions, rewards, gamma):
    best = np.full(len(values), -np.inf, dtype=np.float32)
    for moves, pay in zip(transitions.swapaxes(0, 1), rewards.swapaxes(0, 1), strict=True):
        best = np.maximum(best, np.float32(np.diag(moves @ pay.T) + gamma * moves @ values))
    return best


@alternative("value_iteration")
def one_sweep_earlier(transitions, rewards, gamma, tolerance=1e-6):
    values = np.zeros(transitions.shape[0])
    for _ in range(1000):
        following = q_values(values, transitions, rewards, gamma).max(axis=1)
        if np.allclose(following, values, atol=tolerance, rtol=0):
            break
        values = following
    return values


@alternative("value_iteration")
def one_sweep_later(transitions, rewards, gamma, tolerance=1e-6):
    history = [np.zeros(len(rewards), dtype=int)]
    while len(history) < 3 or any(abs(history[-2] - history[-3]) >= tolerance):
        history.append(bellman_update(history[-1], transitions, rewards, gamma))
    return history[-1]


@alternative("value_iteration")
def with_allclose_in_float32(transitions, rewards, gamma, tolerance=1e-6):
    old, new = np.inf, np.zeros(len(rewards), dtype=np.float32)
    while not np.allclose(old, new, atol=tolerance):
        old, new = new, np.float32(bellman_update(new, transitions, rewards, gamma))
    return new


@alternative("greedy_policy")
def last_best_action(values, transitions, rewards, gamma):
    q = np.einsum("san,san->sa", transitions, rewards + gamma * values)
    return [max(reversed(range(len(row))), key=row.__getitem__) for row in q]


@alternative("greedy_policy")
def random_best_action(values, transitions, rewards, gamma):
    q = q_values(values, transitions, rewards, gamma)
    return np.uint8([np.random.choice(np.flatnonzero(row >= row.max() - 1e-12)) for row in q])


@alternative("policy_evaluation")
def by_sweeps(policy, transitions, rewards, gamma):
    values, change = np.zeros(len(policy)), np.inf
    while change > 1e-6:
        change = 0.0
        for s, a in enumerate(policy):
            new = sum(transitions[s, a] * (rewards[s, a] + gamma * values))
            change, values[s] = max(change, abs(new - values[s])), new
    return values


@alternative("policy_evaluation")
def by_inverse_in_float32(policy, transitions, rewards, gamma):
    chosen = np.eye(transitions.shape[1])[policy]
    moves = np.einsum("sa,san->sn", chosen, transitions)
    pay = np.einsum("sa,san,san->s", chosen, transitions, rewards)
    return np.linalg.inv(np.float32(np.identity(len(pay)) - gamma * moves)) @ np.float32(pay)


@alternative("policy_evaluation")
def through_q_values(policy, transitions, rewards, gamma):
    values = np.zeros(len(policy))
    for _ in range(1000):
        values = q_values(values, transitions, rewards, gamma)[range(len(policy)), policy]
    return values


@alternative("policy_iteration")
def until_the_policy_repeats(policy, transitions, rewards, gamma):
    policies = [policy.copy()]
    while len(policies) < 2 or not np.array_equal(policies[-1], policies[-2]):
        values = policy_evaluation(policies[-1], transitions, rewards, gamma)
        policies.append(greedy_policy(values, transitions, rewards, gamma))
    return policies


@alternative("policy_iteration")
def keeping_tied_actions(policy, transitions, rewards, gamma):
    q = q_values(
        policy_evaluation(policy, transitions, rewards, gamma), transitions, rewards, gamma
    )
    better = q.max(axis=1) > q[np.arange(len(q)), policy] + 1e-9
    if not better.any():
        return [policy]
    following = np.where(better, q.argmax(axis=1), policy)
    return [policy, *policy_iteration(following, transitions, rewards, gamma)]


@alternative("policy_iteration")
def until_the_values_are_close(policy, transitions, rewards, gamma):
    policies, old = [policy], np.inf
    while not np.allclose(new := policy_evaluation(policies[-1], transitions, rewards, gamma), old):
        policies.append(greedy_policy(new, transitions, rewards, gamma))
        old = new
    return policies


@alternative("epsilon_greedy")
def in_one_draw(action_values, epsilon, rng):
    best = action_values == action_values.max()
    return rng.choice(len(best), p=epsilon / len(best) + (1 - epsilon) * best / best.sum())


@alternative("epsilon_greedy")
def action_before_coin(action_values, epsilon, rng):
    anything = rng.permutation(len(action_values))[0]
    return np.argsort(action_values)[-1] if rng.uniform() >= epsilon else anything


@alternative("q_learning_update")
def as_a_weighted_mean(q, state, action, reward, next_state, terminated, alpha, gamma):
    table = q.tolist()
    target = reward + (1 - terminated) * gamma * max(table[next_state])
    table[state][action] = (1 - alpha) * table[state][action] + alpha * target
    return np.array(table)


@alternative("q_learning_update")
def with_a_mask_in_float32(q, state, action, reward, next_state, terminated, alpha, gamma):
    entry = np.outer(np.arange(q.shape[0]) == state, np.arange(q.shape[1]) == action)
    if not terminated:
        reward += gamma * np.amax(q, axis=1)[next_state]
    return np.float32(q - alpha * entry * (q - reward))


@alternative("state_distributions")
def by_matrix_powers(policy, transitions, start, steps):
    moves = np.array([transitions[state, action] for state, action in enumerate(policy)])
    return np.array([np.linalg.matrix_power(moves, t)[start] for t in range(steps + 1)])


@alternative("state_distributions")
def spread_from_each_state(policy, transitions, start, steps):
    rows = [np.eye(len(policy))[start]]
    for _ in range(steps):
        rows.append(sum(p * transitions[s, policy[s]] for s, p in enumerate(rows[-1])))
    return np.stack(rows)


@alternative("belief_update")
def in_one_einsum(belief, action, observation, transitions, sensor):
    joint = np.einsum("s,st,t->t", belief, transitions[:, action], sensor[:, observation])
    return joint / np.sum(joint)


@alternative("belief_update")
def summed_over_the_last_state(belief, action, observation, transitions, sensor):
    states = range(len(belief))
    joint = [
        sensor[t, observation] * sum(belief[s] * transitions[s, action, t] for s in states)
        for t in states
    ]
    return np.array(joint) / sum(joint)
