"""What the notebook says that its experiments show."""

growth = {name: measured[-1][1] / measured[-2][1] for name, measured in costs.items()}
final_loss = {
    name: sum(curve[-100:]) / 100 for name, curve in {"BERT": bert_losses, **curves}.items()
}
lead = {shots: scores["pre-trained"] - scores["from scratch"] for shots, scores in few_shot.items()}
print(f"{growth=}\n{tiny_losses[-1]=}\n{final_loss=}\n{few_shot=}\n{retrieval=}\n{transfer=}")

assert growth["attention"] > 3.5, "Attention's memory should be nearly quadratic in the length."
assert growth["feed-forward"] < 2.1, "The feed-forward layer's memory should be linear."

assert tiny_losses[-1] < 0.5, "The model should learn one batch by heart."
assert final_loss["BERT"] < frequency_loss - 2, "Context should beat word frequencies by far."

assert lead[5] > 0.2, "With 5 examples a class, pre-training should lead by about 30 points."
assert lead[20] > 0.15, "With 20 examples a class, pre-training should still lead by far."
assert 0.03 < lead[100] < lead[5] - 0.1, "The lead should shrink as labels are added."
for shots, scores in few_shot.items():
    assert scores["pre-trained"] > scores["TF-IDF"], f"TF-IDF wins with {shots} examples a class."

assert final_loss["TLM"] < final_loss["MLM"] - 0.1, "A translation should help to fill in blanks."
assert retrieval["TLM"] > 0.5, "TLM should find more than half of the translations."
assert retrieval["MLM"] < 0.15, "MLM should find few of the translations."
assert transfer["Spanish"]["TLM"] > transfer["English"]["TLM"] - 0.17, (
    "TLM should carry labels over."
)
assert transfer["Spanish"]["TLM"] > transfer["Spanish"]["MLM"] + 0.05, "TLM should transfer better."
