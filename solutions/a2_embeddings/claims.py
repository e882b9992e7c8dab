"""What the notebook says that its experiments show."""

uniform, batched, frequency, slide = link_mrr.values()
recommended = {name: figures["Hits@10"] for name, figures in recommending.items()}
trained, untrained = probing.values()

print(
    f"same class: {agreement_before:.3f} -> {agreement_after:.3f}",
    "destination MRR: "
    + ", ".join(f"{k} {v['all destinations']:.3f}" for k, v in link_mrr.items()),
    f"hub MRR: uniform {uniform['hubs']:.3f}, batched {batched['hubs']:.3f}",
    f"source MRR: uniform {uniform['sources']:.3f}, frequency {frequency['sources']:.3f}",
    "tags, Hits@1: " + ", ".join(f"{k} {v['Hits@1']:.3f}" for k, v in tagging.items()),
    "pages, Hits@10: " + ", ".join(f"{k} {v:.3f}" for k, v in recommended.items()),
    "few labels: " + ", ".join(f"{k} {v:.3f} ({untrained[k]:.3f})" for k, v in trained.items()),
    sep="\n",
)

assert agreement_before < 0.22, "Untrained neighbours should match by chance alone."
assert agreement_after > 0.6, "Trained neighbours should usually share a class."
assert "negative" in neighbours["positive"], "Question 1 needs a word that is near its opposite."

for sign, run in zip((+1, -1), overfitted.values(), strict=True):
    last_loss, true_score, _ = run[-1]
    assert last_loss < 0.1, "The loss on one batch should fall under either sign."
    assert sign * true_score > 0.95, "True edges should go to 1, and to -1 with the slide's sign."

assert uniform["all destinations"] > 0.22, "Link prediction should reach its stated MRR."
assert all(uniform[part] > frequency[part] + 0.05 for part in uniform), "It should beat frequency."
assert slide["all destinations"] < 0.02, "The slide's sign should ruin link prediction."
gaps = {part: uniform[part] - batched[part] for part in uniform}
assert gaps["all destinations"] > 0.08, "Uniform negatives should beat batched ones."
assert max(gaps, key=gaps.get) == "hubs", "Batched negatives should lose most on hubs."

assert tagging["TagSpace"]["Hits@1"] > 0.67, "TagSpace should reach its stated accuracy."
assert tagging["popularity"]["Hits@1"] < 0.2, "The most popular tag should seldom be right."

assert recommended["PageSpace"] > recommended["popularity"] + 0.1, "It should beat popularity."
assert recommended["PageSpace"] > recommended["visited together"] + 0.02, "And counts, narrowly."

assert trained["5 per class"] > 0.6, "Five labels a class should go a long way."
assert trained["20 per class"] > trained["1 per class"] + 0.15, "More labels should help."
assert max(untrained.values()) < 0.16, "An untrained table should stay at chance."
