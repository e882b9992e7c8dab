"""What the notebook's text promises of its experiments. Runs as the notebook's last cell."""

from statistics import mean

few_alone, few_distilled, all_alone, all_distilled = map(mean, scores.values())
dress_alone, dress_distilled, dress_with_bonus = (row[dress] for row in by_class.values())
speed_up = costs["ensemble of three"][1] / costs["student, 64 units"][1]
random_scores, copied_scores = start_scores.values()
random_distances, copied_distances = start_distances.values()

print(
    f"teachers {min(teacher_accuracies):.1f} to {max(teacher_accuracies):.1f}, "
    f"ensemble {ensemble_accuracy:.1f}; entropy {entropies[1]:.2f} to {entropies[16]:.2f}; "
    f"1,000 images {few_alone:.1f} alone, {few_distilled:.1f} distilled; "
    f"12,000 images {all_alone:.1f} alone, {all_distilled:.1f} distilled; "
    f"student {speed_up:.0f} times faster; "
    f"dresses {dress_alone:.0f} alone, {dress_distilled:.0f} distilled, "
    f"{dress_with_bonus:.0f} with the bonus; "
    f"random layers {random_scores[0]:.1f} to {random_scores[-1]:.1f}, "
    f"copied {copied_scores[0]:.1f} to {copied_scores[-1]:.1f}, teacher {deep_accuracy:.1f}"
)

assert memorised == 100, "A small network should memorise one batch."
assert min(teacher_accuracies) > 88, "Each teacher should reach about 90%."
assert ensemble_accuracy > mean(teacher_accuracies), "The ensemble should beat its average member."

assert list(entropies.values()) == sorted(entropies.values()), "Entropy should rise with T."
assert entropies[1] < 0.4, "The targets should be sharp at T = 1."
assert entropies[16] > 2.1, "The targets should be nearly uniform at T = 16."

assert few_distilled > few_alone + 2, "Distillation should help a student with 1,000 images."
assert abs(all_distilled - all_alone) < 1.5, "With all the images, targets should tie with labels."

assert 1 < ensemble_accuracy - all_distilled < 5, "The student should be about 3 points behind."
assert speed_up > (20 if device().type == "cpu" else 1), "The student should be far faster."

assert dress_alone < 1, "Labels alone should teach nothing about dresses."
assert dress_distilled > 35, "Soft targets should teach the student about half of the dresses."
assert dress_with_bonus > 80, "The bonus should recover most dresses."

assert max(lengths["with T²"]) < 2 * min(lengths["with T²"]), "T² should keep the gradient level."
assert lengths["without T²"][4] < lengths["without T²"][0] / 100, "Without T² it should vanish."
assert 0.45 < gaps[-1] / gaps[-2] < 0.55, "The distance from logit matching should fall as 1 / T."

assert copied_scores[0] > random_scores[0] + 15, "Copied layers should start far ahead."
assert copied_scores[1] > deep_accuracy - 2.5, "They should be near the teacher after 20 steps."
assert random_scores[-1] > copied_scores[-1] - 2.5, "Random layers should close most of the gap."
assert copied_distances[-1] < random_distances[-1] / 2, "Copied layers should stay more aligned."
