"""Plausible wrong answers to the gridworld assignment, each with its hint."""

from labgrade.catalogue import Mistake

DRIFTS = "(-1, noise / 2), (1, noise / 2)"
LANDING = "state_of.get((row + down, column + right), state)"
DRAW = "self.rng.choice(len(probabilities), p=probabilities)"
REWARD = "self.rewards[self.state, action, successor]"
RECURSION = "rewards[t] + gamma * future"
OUTCOMES = "rewards + gamma * values"
AVERAGE = "(transitions * outcomes).sum(axis=2)"
LOOKAHEAD = "q_values(values, transitions, rewards, gamma)"
SWEEP = f"return {LOOKAHEAD}.max(axis=1)"
CHANGE = "np.abs(updated - values).max()"
SOLVE = "np.linalg.solve(np.eye(len(policy)) - gamma * moves, paid)"
EXPLORE = "rng.integers(len(action_values))"
STEP = "+= alpha * (target - q[state, action])"

MISTAKES = [
    Mistake(
        "grid_mdp",
        "Each side gets the whole of the noise here. The two sides should share it.",
        {DRIFTS: "(-1, noise), (1, noise)"},
    ),
    Mistake(
        "grid_mdp",
        "Each side gets the whole of the noise here. The two sides should share it.",
        {DRIFTS: "(-1, noise), (1, noise)", "1 - noise": "1 - 2 * noise"},
    ),
    Mistake(
        "grid_mdp",
        "Your robot can drift backwards. It should drift only at right angles to its plan.",
        {DRIFTS: "(-1, noise / 3), (1, noise / 3), (2, noise / 3)"},
    ),
    Mistake(
        "grid_mdp",
        "Your robot can drift backwards. It should drift only at right angles to its plan.",
        {DRIFTS: "(1, noise / 2), (2, noise / 2)"},
    ),
    Mistake(
        "grid_mdp",
        "The probability of a blocked move is lost. Where is the robot after it hits a wall?",
        {"+= probability": "+= probability * (successor != state)"},
    ),
    Mistake(
        "grid_mdp",
        "When two outcomes land on the same state, one overwrites the other. Both should count.",
        {"+= probability": "= probability"},
    ),
    Mistake(
        "grid_mdp",
        "Your exits lead back to themselves, so they would pay for ever.",
        {"transitions[state, :, end]": "transitions[state, :, state]"},
    ),
    Mistake(
        "grid_mdp",
        "The end state leads nowhere. Its probabilities must add up to 1, like any other state's.",
        {"transitions[end, :, end] = 1.0": "pass"},
    ),
    Mistake(
        "grid_mdp",
        "North and south are swapped. Row 0 is the top row.",
        {"row + down": "row - down"},
    ),
    Mistake(
        "grid_mdp",
        "Rows and columns are swapped. A move gives the change of row first.",
        {"down, right = MOVES": "right, down = MOVES"},
    ),
    Mistake(
        "grid_mdp",
        "A move off one edge comes back in at the other. It should be blocked.",
        {
            LANDING: "state_of.get(((row + down) % len(layout), "
            "(column + right) % len(layout[0])), state)"
        },
    ),
    Mistake(
        "grid_mdp",
        "The noise is fixed at 0.2 here, whatever the argument says.",
        {"1 - noise": "0.8", DRIFTS: "(-1, 0.1), (1, 0.1)"},
    ),
    Mistake(
        "grid_mdp",
        "Your exits pay the living reward as well. They should pay only their own.",
        {"= layout[row][column]": "= layout[row][column] + living_reward"},
    ),
    Mistake(
        "grid_mdp",
        "Your end state pays the living reward. Once the game is over, nothing is paid.",
        {"np.zeros_like(transitions)": "np.full_like(transitions, living_reward)"},
    ),
    Mistake(
        "grid_mdp",
        "An exit's reward is paid on arriving there. It should be paid on the step that leaves it.",
        {
            "rewards[state] = layout[row][column]": "rewards[:, :, state] = layout[row][column]",
            "rewards[state] = living_reward": "rewards[:end, :, state] = living_reward",
        },
    ),
    Mistake(
        "grid_mdp",
        "A blocked move pays nothing here. It is still a step, and pays the living reward.",
        {
            "rewards[state] = living_reward": (
                "rewards[state] = living_reward * (np.arange(end + 1) != state)"
            )
        },
    ),
    Mistake(
        "grid_mdp",
        "The living reward is never paid.",
        {"rewards[state] = living_reward": "pass"},
    ),
    Mistake(
        "grid_mdp",
        "An exit that pays 0.0 is treated as an open cell. It is still an exit.",
        {'layout[row][column] != "."': 'layout[row][column] not in (".", 0.0)'},
    ),
    Mistake(
        "Environment",
        "Every step goes to the most likely next state. It should be a random draw.",
        {DRAW: "probabilities.argmax()"},
    ),
    Mistake(
        "Environment",
        "The possible next states are about equally likely here. Each has its own chance.",
        {DRAW: "self.rng.choice(np.flatnonzero(probabilities))"},
    ),
    Mistake(
        "Environment",
        "The likeliest next state comes up too often. Each should come up by its own chance.",
        {DRAW: "(probabilities * self.rng.random(len(probabilities))).argmax()"},
    ),
    Mistake(
        "Environment",
        "The seed has no effect. Is it used, and does every draw come from that generator?",
        {"self.rng.choice": "np.random.choice"},
    ),
    Mistake(
        "Environment",
        "A seed of 0 is ignored. Python counts 0 as false, but it is not None.",
        {"if seed is not None:": "if seed:"},
    ),
    Mistake(
        "Environment",
        "A reset without a seed throws the seeded generator away.",
        {"if seed is not None:": "if True:"},
    ),
    Mistake(
        "Environment",
        "The count of steps carries over from one episode to the next.",
        {"self.state, self.steps = self.start, 0": "self.state = self.start"},
    ),
    Mistake(
        "Environment",
        "A new episode begins where the last one ended, and not at the start.",
        {"self.state, self.steps = self.start, 0": "self.steps = 0"},
    ),
    Mistake(
        "Environment",
        "The environment forgets that it moved: every step sets out from the start.",
        {"self.state = successor": "pass"},
    ),
    Mistake(
        "Environment",
        "The reward is looked up after the state has moved on. It depends on the state left, too.",
        {REWARD: "self.rewards[successor, action, successor]"},
    ),
    Mistake(
        "Environment",
        "This is the action's expected reward. Pay the reward of the transition that was drawn.",
        {REWARD: "probabilities @ self.rewards[self.state, action]"},
    ),
    Mistake(
        "Environment",
        "The episode is not truncated at step max_steps. Is your count off by one?",
        {">= self.max_steps": "> self.max_steps"},
    ),
    Mistake(
        "Environment",
        "Entering the end state does not terminate the episode. Which number does that state have?",
        {"len(probabilities) - 1": "len(probabilities)"},
    ),
    Mistake(
        "Environment",
        "Terminated and truncated are in each other's place.",
        {"reward, terminated, truncated, {}": "reward, truncated, terminated, {}"},
    ),
    Mistake(
        "rollout",
        "The rollout runs on after the episode has been truncated.",
        {"if terminated or truncated:": "if terminated:"},
    ),
    Mistake(
        "rollout",
        "The rollout runs past the end. Either flag alone should stop it.",
        {"if terminated or truncated:": "if terminated and truncated:"},
    ),
    Mistake(
        "rollout",
        "The state that reset returned is missing from the states.",
        {"[state], [], []": "[], [], []"},
    ),
    Mistake(
        "rollout",
        "The last state is missing. An episode of n steps visits n + 1 states.",
        {"np.array(states)": "np.array(states[:-1])"},
    ),
    Mistake(
        "rollout",
        "The step that ends the episode is not recorded, and it is often the one that pays.",
        {
            "np.array(states), np.array(actions), np.array(rewards)": (
                "np.array(states[:-1]), np.array(actions[:-1]), np.array(rewards[:-1])"
            )
        },
    ),
    Mistake(
        "rollout",
        "Every action is the one for the first state. The policy should see the current state.",
        {"policy[state]": "policy[states[0]]"},
    ),
    Mistake(
        "rollout",
        "The rollout stops at a reward. Only the environment's flags say when an episode is over.",
        {"if terminated or truncated:": "if terminated or truncated or reward == 1:"},
    ),
    Mistake(
        "rollout",
        "The seed never reaches the environment.",
        {"env.reset(seed=seed)": "env.reset()"},
    ),
    Mistake(
        "discounted_returns",
        "The first reward is discounted too. A reward that comes now counts in full.",
        {RECURSION: "gamma * (rewards[t] + future)"},
    ),
    Mistake(
        "discounted_returns",
        "These sums are not discounted.",
        {RECURSION: "rewards[t] + future"},
    ),
    Mistake(
        "discounted_returns",
        "These sums run over the past. A return adds up the rewards still to come.",
        {"reversed(range(len(rewards)))": "range(len(rewards))"},
    ),
    Mistake(
        "discounted_returns",
        "The discount is counted from the start of the episode. For G_t, it starts afresh at t.",
        {RECURSION: "gamma**t * rewards[t] + future"},
    ),
    Mistake(
        "discounted_returns",
        "The returns are in reverse order.",
        {"return returns": "return returns[::-1].copy()"},
    ),
    Mistake(
        "discounted_returns",
        "The returns are cut to whole numbers. An array modelled on integers holds only integers.",
        {"np.zeros(len(rewards))": "np.zeros_like(rewards)"},
    ),
    Mistake(
        "discounted_returns",
        "Dividing by powers of gamma breaks down when they reach zero.",
        {RECURSION: "(rewards * gamma ** np.arange(len(rewards)))[t:].sum() / gamma**t"},
    ),
    Mistake(
        "q_values",
        "The next state's value is not discounted.",
        {OUTCOMES: "rewards + values"},
    ),
    Mistake(
        "q_values",
        "The reward is discounted too. Only what comes after this step should be.",
        {OUTCOMES: "gamma * (rewards + values)"},
    ),
    Mistake(
        "q_values",
        "This uses the value of the state left. It should use that of the state reached.",
        {OUTCOMES: "rewards + gamma * values[:, None, None]"},
    ),
    Mistake(
        "q_values",
        "The rewards of all the next states are added up, without their probabilities.",
        {AVERAGE: "rewards.sum(axis=2) + gamma * transitions @ values"},
    ),
    Mistake(
        "q_values",
        "The next states count equally in the reward. Each should count by its probability.",
        {AVERAGE: "rewards.mean(axis=2) + gamma * transitions @ values"},
    ),
    Mistake(
        "q_values",
        "This divides by the number of states. The probabilities already make the sum an average.",
        {".sum(axis=2)": ".mean(axis=2)"},
    ),
    Mistake(
        "q_values",
        "The sum runs over the states left. It should run over the states reached.",
        {".sum(axis=2)": ".sum(axis=0).T"},
    ),
    Mistake(
        "bellman_update",
        "The next state's value is not discounted.",
        {LOOKAHEAD: "q_values(values, transitions, rewards, 1.0)"},
    ),
    Mistake(
        "bellman_update",
        "The reward is discounted too. Only what comes after this step should be.",
        {LOOKAHEAD: "q_values(values, transitions, gamma * rewards, gamma)"},
    ),
    Mistake(
        "bellman_update",
        "This averages over the actions, as if the agent chose at random. It takes the best.",
        {".max(axis=1)": ".mean(axis=1)"},
    ),
    Mistake(
        "bellman_update",
        "This adds up the values of all the actions. The agent takes only the best.",
        {".max(axis=1)": ".sum(axis=1)"},
    ),
    Mistake(
        "bellman_update",
        "This takes the best state for each action. It should take the best action for each state.",
        {".max(axis=1)": ".max(axis=0)"},
    ),
    Mistake(
        "bellman_update",
        "These are the best actions. The update should give what they are worth.",
        {".max(axis=1)": ".argmax(axis=1)"},
    ),
    Mistake(
        "bellman_update",
        "No value can go below zero here. Does your search for the best action start from 0?",
        {".max(axis=1)": ".max(axis=1, initial=0.0)"},
    ),
    Mistake(
        "bellman_update",
        "No value can fall here. The old value is not one of the choices.",
        {SWEEP: f"return np.maximum(values, {LOOKAHEAD}.max(axis=1))"},
    ),
    Mistake(
        "bellman_update",
        "The values are updated in place, so later states see new values where they need old ones.",
        {
            SWEEP: "for s in range(len(values)):\n"
            f"        values[s] = {LOOKAHEAD}[s].max()\n"
            "    return values"
        },
    ),
    Mistake(
        "bellman_update",
        "Later states see values from this same sweep. All of them should see only the old values.",
        {
            SWEEP: "values = values.astype(float)\n"
            "    for s in range(len(values)):\n"
            f"        values[s] = {LOOKAHEAD}[s].max()\n"
            "    return values"
        },
    ),
    Mistake(
        "bellman_update",
        "The values are cut to whole numbers. An array modelled on integers holds only integers.",
        {".max(axis=1)": ".max(axis=1).astype(values.dtype)"},
    ),
    Mistake(
        "value_iteration",
        "This stops as soon as no value rises. A value that falls has changed too.",
        {CHANGE: "(updated - values).max()"},
    ),
    Mistake(
        "value_iteration",
        "This takes the size of the highest change, and so can miss a large fall.",
        {CHANGE: "abs((updated - values).max())"},
    ),
    Mistake(
        "value_iteration",
        "This stops when the average change is small. Every single change must be.",
        {CHANGE: "np.abs(updated - values).mean()"},
    ),
    Mistake(
        "value_iteration",
        "This pools the changes of all the states, and so stops late. Only the largest counts.",
        {CHANGE: "np.linalg.norm(updated - values)"},
    ),
    Mistake(
        "value_iteration",
        "This pools the changes of all the states, and so stops late. Only the largest counts.",
        {CHANGE: "np.abs(updated - values).sum()"},
    ),
    Mistake(
        "value_iteration",
        "This stops as soon as one value has settled. All of them must have.",
        {CHANGE: "np.abs(updated - values).min()"},
    ),
    Mistake(
        "value_iteration",
        "This stops after one sweep. Are you comparing the new values with themselves?",
        {"updated = bellman_update": "values = updated = bellman_update"},
    ),
    Mistake(
        "value_iteration",
        "This gives up after 100 sweeps, before the values have settled.",
        {
            "_ in range(10_000)": "sweep in range(100)",
            "< tolerance:": "< tolerance or sweep == 99:",
        },
    ),
    Mistake(
        "value_iteration",
        "This sweeps on long after the changes are below the tolerance. Is that argument used?",
        {"< tolerance:": "< 1e-6:"},
    ),
    Mistake(
        "greedy_policy",
        "This heads for the most likely neighbour's value, and ignores the drift and the reward.",
        {LOOKAHEAD: "values[transitions.argmax(axis=2)]"},
    ),
    Mistake(
        "greedy_policy",
        "This looks only at the next states' values. The reward on the way counts too.",
        {LOOKAHEAD: "(transitions @ values)"},
    ),
    Mistake(
        "greedy_policy",
        "This looks only at the next reward. The value of the next state counts too.",
        {LOOKAHEAD: "(transitions * rewards).sum(axis=2)"},
    ),
    Mistake(
        "greedy_policy",
        "The next state's value is not discounted, which changes how it weighs against the reward.",
        {LOOKAHEAD: "q_values(values, transitions, rewards, 1.0)"},
    ),
    Mistake(
        "greedy_policy",
        "These are the values of the best actions. A policy holds the actions themselves.",
        {".argmax(axis=1)": ".max(axis=1)"},
    ),
    Mistake(
        "greedy_policy",
        "Action 0 wins when all are bad. Does your search for the best action start from 0?",
        {".argmax(axis=1)": ".clip(min=0).argmax(axis=1)"},
    ),
    Mistake(
        "policy_evaluation",
        "These are the optimal values. There is no max here: the policy chooses the action.",
        {
            f"return {SOLVE}": "values = np.zeros(len(policy))\n"
            "    for _ in range(1000):\n"
            "        values = (transitions * (rewards + gamma * values)).sum(axis=2).max(axis=1)\n"
            "    return values"
        },
    ),
    Mistake(
        "policy_evaluation",
        "The policy's transition matrix is transposed. Its rows should be the states left.",
        {"gamma * moves": "gamma * moves.T"},
    ),
    Mistake(
        "policy_evaluation",
        "A sign went astray when the unknown values moved to the left-hand side.",
        {"- gamma * moves": "+ gamma * moves"},
    ),
    Mistake(
        "policy_evaluation",
        "The next states count equally in the reward. Each should count by its probability.",
        {"(moves * rewards[states, policy]).sum(axis=1)": "rewards[states, policy].mean(axis=1)"},
    ),
    Mistake(
        "policy_evaluation",
        "The reward is discounted too. Only what comes after this step should be.",
        {"moves, paid)": "moves, gamma * paid)"},
    ),
    Mistake(
        "policy_evaluation",
        "This is the expected reward of one step. A value counts all the later steps too.",
        {SOLVE: "paid"},
    ),
    Mistake(
        "policy_evaluation",
        "This looks only 100 steps ahead, which is not enough when gamma is near 1.",
        {SOLVE: "sum(np.linalg.matrix_power(gamma * moves, k) @ paid for k in range(100))"},
    ),
    Mistake(
        "policy_iteration",
        "This stops after one improvement. The new policy's values may improve it again.",
        {"values = improved": "return policies"},
    ),
    Mistake(
        "policy_iteration",
        "The list should begin with the policy that you were given.",
        {"return policies": "return policies[1:] or policies"},
    ),
    Mistake(
        "policy_iteration",
        "This stops as soon as one state no longer improves. Go on while any state does.",
        {".any()": ".all()"},
    ),
    Mistake(
        "policy_iteration",
        "This stops while the values are still rising. A small gain is more than rounding.",
        {"1e-9": "1e-2"},
    ),
    Mistake(
        "policy_iteration",
        "The list holds the last policy only. Is it one array that each round overwrites?",
        {
            "policies = [policy]": "policy = policy.copy()\n    policies = [policy]",
            "policies.append(greedy)": "policy[:] = greedy\n        policies.append(policy)",
        },
    ),
    Mistake(
        "epsilon_greedy",
        "Exploring never picks the best action here. It should pick among all of them.",
        {EXPLORE: "rng.choice(np.delete(np.arange(len(action_values)), action_values.argmax()))"},
    ),
    Mistake(
        "epsilon_greedy",
        "This explores with probability 1 - epsilon.",
        {"< epsilon": "> epsilon"},
    ),
    Mistake(
        "epsilon_greedy",
        "Exploring never picks the last action. A generator's upper bound is already excluded.",
        {EXPLORE: "rng.integers(len(action_values) - 1)"},
    ),
    Mistake(
        "epsilon_greedy",
        "Exploring picks among four actions, however many there are.",
        {EXPLORE: "rng.integers(4)"},
    ),
    Mistake(
        "epsilon_greedy",
        "The coin is drawn from a normal distribution. It should be uniform between 0 and 1.",
        {"rng.random()": "rng.normal()"},
    ),
    Mistake(
        "epsilon_greedy",
        "The best action comes up too often. How often do you explore, and is that pick uniform?",
        {"< epsilon": "< epsilon - epsilon / len(action_values)"},
    ),
    Mistake(
        "epsilon_greedy",
        "Exploring favours the first actions. Does one draw decide both whether and where?",
        {"rng.random()": "(coin := rng.random())", EXPLORE: "coin * len(action_values)"},
    ),
    Mistake(
        "epsilon_greedy",
        "Some of the randomness does not come from the generator that you were given.",
        {
            "action_values.argmax()": (
                "np.random.choice(np.flatnonzero(action_values == action_values.max()))"
            )
        },
    ),
    Mistake(
        "epsilon_greedy",
        "Some of the randomness does not come from the generator that you were given.",
        {"rng.random()": "np.random.random()"},
    ),
    Mistake(
        "q_learning_update",
        "This bootstraps past the end. A step that terminates has no future to add.",
        {"0.0 if terminated else ": ""},
    ),
    Mistake(
        "q_learning_update",
        "The whole target is dropped when the step terminates. Its reward still counts.",
        {"reward + gamma * future": "0.0 if terminated else reward + gamma * future"},
    ),
    Mistake(
        "q_learning_update",
        "A NumPy flag is not recognised. It can be true without being the object `True`.",
        {"if terminated else": "if terminated is True else"},
    ),
    Mistake(
        "q_learning_update",
        "A step that terminates jumps all the way to its target. Alpha applies there too.",
        {"+= alpha *": "+= (1.0 if terminated else alpha) *"},
    ),
    Mistake(
        "q_learning_update",
        "The target assumes the same action again. It should assume the best one.",
        {"q[next_state].max()": "q[next_state, action]"},
    ),
    Mistake(
        "q_learning_update",
        "The target looks at the state left. It should look at the state reached.",
        {"q[next_state].max()": "q[state].max()"},
    ),
    Mistake(
        "q_learning_update",
        "The target uses the number of the best action, and not its value.",
        {"q[next_state].max()": "q[next_state].argmax()"},
    ),
    Mistake(
        "q_learning_update",
        "The next state's value is not discounted.",
        {"gamma * future": "future"},
    ),
    Mistake(
        "q_learning_update",
        "A share of the target is added. It should be a share of the gap to the target.",
        {STEP: "+= alpha * target"},
    ),
    Mistake(
        "q_learning_update",
        "Alpha weighs the old estimate here. It should weigh the target.",
        {"+= alpha *": "+= (1 - alpha) *"},
    ),
    Mistake(
        "q_learning_update",
        "The caller's table is changed. A second name for an array is not a copy of it.",
        {"q.copy()": "q"},
    ),
    Mistake(
        "state_distributions",
        "The transition matrix is transposed. Probability flows from its rows to its columns.",
        {"distributions[t] @ moves": "moves @ distributions[t]"},
    ),
    Mistake(
        "state_distributions",
        "The distribution before the first step is missing.",
        {"return distributions": "return distributions[1:]"},
    ),
    Mistake(
        "belief_update",
        "This is not normalised. A belief adds up to 1.",
        {"joint / joint.sum()": "joint"},
    ),
    Mistake(
        "belief_update",
        "The observation is weighed before the move. The sensor sees the state after it.",
        {
            "moved * sensor[:, observation]": (
                "(belief * sensor[:, observation]) @ transitions[:, action]"
            )
        },
    ),
    Mistake(
        "belief_update",
        "The transition matrix is transposed. Probability flows from its rows to its columns.",
        {"belief @ transitions[:, action]": "transitions[:, action] @ belief"},
    ),
]

EQUIVALENT_MUTANTS = {
    "grid_mdp: down, right = MOVES[(action - turn) % 4]": "The two drifts are equally likely.",
    "value_iteration: for _ in range(10001):": "The cap only guards against a hang.",
    "value_iteration: for _ in range(9999):": "The cap only guards against a hang.",
    "policy_iteration: if not (improved > values + 5e-10).any():": "Both only absorb rounding.",
}
