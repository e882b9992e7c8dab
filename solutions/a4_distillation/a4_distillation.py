# %% [markdown]
# # Assignment 4: distillation
#
# The model that is best to train is seldom the one that you can afford to run. Training favours
# large networks and ensembles of them; a phone, or a server with a million requests to answer, does not.
# **Distillation** trains a small *student* to imitate a large *teacher*, and then ships only the student.
#
# Why not train the student on the labels? A label says "shirt". A teacher says "a shirt, perhaps a
# coat, certainly not a bag", and so tells the student which classes resemble which. The claim
# that you will test is that **a small model learns more from a large model's soft predictions than
# from labels alone**, and you will also find where it stops being true.
#
# | Part | You write | You see |
# | --- | --- | --- |
# | Soft targets | temperature, entropy, KL divergence, the loss, a training step | what a teacher knows beyond the label |
# | Teaching | an ensemble's targets | a far faster student; a student that recognises dresses without having seen one |
# | Why it works | the gradient by hand, and its limit | where the factor $T^2$ comes from |
# | DistilBERT | a student cut from its teacher, and two losses on sequences | what a good start is worth |
#
# **How to work.** Fill in each stub, then run the `check` cell below it. The docstring states
# everything that the tests rely on. You may call your earlier answers, and any PyTorch function that the
# docstring does not rule out. Create new tensors on the device of your inputs. The {{ graded }} exercises are worth {{ total }}
# points ({{ public }} on the tests that you can run, {{ hidden }} on hidden ones), and staff mark the three written questions.
#
# Run the experiments in order, since later ones use the models of earlier ones. Together they take
# a minute or two on a CPU, and they use a GPU if there is one. Until your
# answers pass, each shows the plot that the reference solution gave.
#
# **Notation.** $B$ is the batch size and $C$ the number of classes. The teacher's logits are $v$ and its
# probabilities $p$; the student's are $z$ and $q$. Logarithms are natural.

# %% tags=["setup"]
from labgrade import checker

check = checker("a4_distillation")

# %%
import copy

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from labkit import distillation as kit
from labkit import distillation_plots as draw
from labkit.fashion import CLASSES, load_fashion
from labkit.plots import show, show_reference
from labkit.runtime import device, seed_everything

# %% [markdown]
# ## Exercise 1: soft targets (1 to 3 lines)
# A well-trained teacher puts nearly all of its probability on one class, so its predictions look much
# like labels. What it knows about the other classes lies in the *ratios* of very small numbers:
# $10^{-3}$ for a coat against $10^{-8}$ for a bag. Hinton, Vinyals and Dean (2015) bring these into view with a
# **temperature** $T$:
# $$p_i = \frac{\exp(v_i / T)}{\sum_j \exp(v_j / T)}.$$
# $T = 1$ is the usual softmax. As $T$ grows the distribution flattens, but the classes keep their order.
#
# **By hand.** For $v = (3, 1, 0)$ and $T = 2$, the exponentials are $(4.482, 1.649, 1)$ and their sum is $7.130$,
# so $p = (0.629, 0.231, 0.140)$.
#
# If you write the formula out, mind that $e^{89}$ overflows in float32. What can you do to all of a row's
# logits without changing $p$?

# %%
show(draw.temperature_picture())


# %%
def soft_targets(logits: Tensor, temperature: float) -> Tensor:
    """Return the class probabilities at a temperature, which is positive.

    `logits` is (..., C), with any number of leading axes, and so is the result.
    Logits may be as large as ±1,000. Keep the result differentiable, and leave `logits` unchanged.
    """
    ### BEGIN SOLUTION
    return torch.softmax(logits / temperature, dim=-1)
    ### END SOLUTION


# %%
check("soft_targets")

# %% [markdown]
# ## Exercise 2: how soft is a target? (about 2 lines)
# **Entropy** measures how spread out a distribution is:
# $$H(p) = -\sum_i p_i \log p_i.$$
# It is 0 for a label and $\log C$ for the uniform distribution. A class with $p_i = 0$ adds nothing, because
# $p \log p \to 0$ as $p \to 0$. Floating point does not know that: it takes $0 \cdot (-\infty)$ to be NaN.
#
# **By hand.** $H(\tfrac12, \tfrac14, \tfrac14, 0) = \tfrac12 \log 2 + 2 \cdot \tfrac14 \log 4 + 0 = 1.040$.
# The three soft targets in the picture above have entropies of 0.524, 0.906 and 1.048, on their way to $\log 3 = 1.099$.


# %%
def entropy(probabilities: Tensor) -> Tensor:
    """Return the entropy of each distribution, in nats.

    `probabilities` is (..., C) and sums to 1 over its last axis; the result is (...).
    Entries may be exactly 0. Keep the result differentiable where they are all positive.
    Leave `probabilities` unchanged.
    """
    ### BEGIN SOLUTION
    terms = torch.xlogy(probabilities, probabilities)  # x log y, taken to be 0 where x is 0
    return -terms.sum(dim=-1)
    ### END SOLUTION


# %%
check("entropy")

# %% [markdown]
# ## Exercise 3: KL divergence (about 3 lines)
# To train the student we need to say how far its distribution $q$ is from the teacher's $p$:
# $$\mathrm{KL}(p \,\|\, q) = \sum_i p_i \,(\log p_i - \log q_i).$$
# This is 0 when $q = p$ and positive otherwise. It equals the cross-entropy $-\sum_i p_i \log q_i$ less $H(p)$, so
# when $p$ is a label it is the loss that you know already. **It is not symmetric.** The weights come from
# $p$, so the student pays most for ruling out a class that the teacher finds likely.
#
# **By hand.** The logits $(3, 1, 0)$ and $(1, 2, 0)$ give $p = (0.844, 0.114, 0.042)$ and $q = (0.245, 0.665, 0.090)$.
# Then $\log p - \log q = (1.238, -1.762, -0.762)$ and $\mathrm{KL}(p \,\|\, q) = 0.811$, whereas $\mathrm{KL}(q \,\|\, p) = 0.938$.
#
# The function takes logits for a reason. A probability of $e^{-200}$ rounds to 0, and its logarithm, a harmless $-200$,
# is then lost. Go from logits to log-probabilities without passing through probabilities; `F.log_softmax` does.


# %%
def kl_divergence(p_logits: Tensor, q_logits: Tensor) -> Tensor:
    """Return KL(p || q) for each row, where p and q are the softmaxes of the two arguments.

    Both are (..., C); the result is (...), with no mean taken. Logits may be as large as ±1,000.
    Keep the result differentiable with respect to both arguments. (The gradient of `p_logits`
    matters only where none of p's probabilities rounds to 0.)
    """
    ### BEGIN SOLUTION
    log_p = F.log_softmax(p_logits, dim=-1)
    log_q = F.log_softmax(q_logits, dim=-1)
    return (log_p.exp() * (log_p - log_q)).sum(dim=-1)
    ### END SOLUTION


# %%
check("kl_divergence")

# %% [markdown]
# ## Exercise 4: the distillation loss (about 3 lines)
# The student has two sources of truth. The *soft loss* compares it with the teacher, **both** at temperature $T$.
# The *hard loss* is the usual cross-entropy with the label $y$, at temperature 1, which is how the student will be run.
# Writing $p^{(T)}$ and $q^{(T)}$ for the probabilities at temperature $T$, the loss of one example is
# $$\mathcal L = \alpha \; \underbrace{T^2 \, \mathrm{KL}\big(p^{(T)} \,\|\, q^{(T)}\big)}_{\text{soft loss}}
#   \;+\; (1 - \alpha) \; \underbrace{\big(-\log q^{(1)}_y\big)}_{\text{hard loss}}.$$
# A high temperature flattens both distributions, so the divergence shrinks as $T$ grows. The factor $T^2$ makes up for that, and lets you
# change $T$ without tuning $\alpha$ again. You will see why it is a square in Exercise 7.
#
# **By hand.** With teacher $(3, 1, 0)$ and student $(1, 2, 0)$:
#
# | $T$ | KL | soft loss |
# | --- | --- | --- |
# | 1 | 0.811154 | 0.811154 |
# | 2 | 0.228821 | 0.915283 |
# | 4 | 0.055074 | 0.881179 |
#
# If the label is class 0, the hard loss is $-\log 0.2447 = 1.408$. At $T = 2$ and $\alpha = 0.75$ the loss is
# $0.75 \cdot 0.915 + 0.25 \cdot 1.408 = 1.038$.

# %%
show(draw.loss_picture())


# %%
def distillation_loss(
    student_logits: Tensor, teacher_logits: Tensor, labels: Tensor, temperature: float, alpha: float
) -> Tensor:
    """Return alpha * soft loss + (1 - alpha) * hard loss, each a mean over the batch.

    The logits are (B, C) and may be as large as ±1,000; `labels` is (B,) int64; alpha is in [0, 1].
    The result is a scalar tensor, of shape (). Its gradient reaches `student_logits`, and
    never `teacher_logits`, even if they require one. Leave the arguments unchanged.
    """
    ### BEGIN SOLUTION
    soft = kl_divergence(teacher_logits.detach() / temperature, student_logits / temperature).mean()
    hard = F.cross_entropy(student_logits, labels)
    return alpha * temperature**2 * soft + (1 - alpha) * hard
    ### END SOLUTION


# %%
check("distillation_loss")

# %% [markdown]
# ## Exercise 5: one training step (about 9 lines)
# Now there are two networks in the loop, and only one of them learns. The update is the usual one; the points
# are for how you treat the teacher. Three things go wrong without any error message:
#
# - **Modes.** Dropout and batch normalisation behave differently in training and in evaluation. A teacher in training
#   mode gives noisy targets, and its running statistics drift even though no optimiser touches it.
# - **Graphs.** Autograd keeps every activation that a backward pass might need. The teacher is the large
#   model and has no backward pass, so recording it wastes most of your memory. Mode has no effect on this.
# - **Old gradients.** PyTorch *adds* each new gradient to the one that a parameter holds already.
#
# **By hand.** Take a weight of 1.0, a learning rate of 0.1, and two batches whose gradients are 2 and 3.
# Gradient descent goes to 0.8 and then to 0.5. If you reach 0.3, the first gradient has been used twice.


# %%
def distillation_step(
    student: nn.Module,
    teacher: nn.Module,
    optimiser: torch.optim.Optimizer,
    inputs: Tensor,
    labels: Tensor,
    temperature: float,
    alpha: float,
) -> float:
    """Update the student once on `distillation_loss`. Return that loss as a Python float.

    Both models map `inputs`, (B, ...), to logits, (B, C). Run each once, on `inputs` as they are.
    `optimiser` holds the student's parameters and makes the update, on unclipped gradients.
    The loss returned is the one from before the update.
    Any layer of either model may arrive in either mode: run the student in training mode, and the
    teacher in evaluation mode with no graph recorded. The teacher's weights and statistics must
    not change. `kit.predict` is banned.
    One call's gradients must not carry over into the next call's update.
    """
    ### BEGIN SOLUTION
    student.train()
    teacher.eval()
    with torch.no_grad():
        teacher_logits = teacher(inputs)
    loss = distillation_loss(student(inputs), teacher_logits, labels, temperature, alpha)
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
    return loss.item()
    ### END SOLUTION


# %%
check("distillation_step")

# %% [markdown]
# ### Train the teachers (about 30 seconds)
# The data is Fashion-MNIST: 28 × 28 grey photographs of clothes in ten classes. We train on 12,000, choose settings on
# 1,000 more, and report on a test set of 2,000.
#
# With $\alpha = 0$ your step is ordinary supervised learning, so it can train the teachers too. `kit.train` only draws
# batches, sets the learning rate and calls your step, here with a dummy teacher whose logits are all 0.
# We first make sure that a small network can memorise one batch, the quickest test of any
# training code, and then train three convolutional networks from different random starts.

# %%
train_images, train_labels = (part.to(device()) for part in load_fashion("train"))
valid_images, valid_labels = (part.to(device()) for part in load_fashion("validation"))
test_images, test_labels = (part.to(device()) for part in load_fashion("test"))


def test_accuracy(model: nn.Module) -> float:
    return kit.accuracy(kit.predict(model, test_images), test_labels)


# %%
if check.ready("distillation_loss", "distillation_step"):
    seed_everything()
    one_batch = train_images[:64], train_labels[:64]
    memoriser = kit.train(distillation_step, kit.mlp(), *one_batch, steps=200, name="one batch")
    memorised = kit.accuracy(kit.predict(memoriser, one_batch[0]), one_batch[1])
    print(f"Accuracy on that batch: {memorised:.0f}%")

    everything = train_images, train_labels
    teachers = [
        kit.train(distillation_step, kit.convnet(), *everything, steps=1000, rate=2e-3, name=name)
        for name in ["teacher 1", "teacher 2", "teacher 3"]
    ]
    teacher_accuracies = [test_accuracy(member) for member in teachers]
    print("Test accuracy:", ", ".join(f"{score:.1f}%" for score in teacher_accuracies))

# %% [markdown]
# **Healthy:** 100% on the one batch, and about 90% for each teacher.

# %% [markdown]
# ### Experiment 1: what a teacher knows beyond the label (1 second)
# **Predict first:** which classes come second and third for a coat? For an ankle boot?
#
# Each row shows one test image and the first teacher's targets, with the true class in blue (the teacher is not always right).
# The entropy above each column is a mean over the test set.

# %%
if check.ready("soft_targets", "entropy", "distillation_loss", "distillation_step"):
    first_logits = kit.predict(teachers[0], test_images)
    softened = {t: soft_targets(first_logits, t) for t in (1, 2, 4, 16)}
    entropies = {t: entropy(rows).mean().item() for t, rows in softened.items()}
    shown = [3, 4, 7, 9]  # a dress, a coat, a sneaker and an ankle boot
    shown_targets = {t: rows[shown] for t, rows in softened.items()}
    figure = draw.plot_soft_targets(
        test_images[shown], test_labels[shown], shown_targets, entropies
    )
    show(figure, "a4_soft_targets")
else:
    show_reference("a4_soft_targets")

# %% [markdown]
# **Healthy:** near-certainty on most images at $T = 1$; by $T = 4$ a family of related classes,
# shoes with shoes and tops with tops; and at $T = 16$ an entropy close to $\log 10 = 2.30$.

# %% [markdown]
# ## Exercise 6: an ensemble as the teacher (1 line)
# Networks trained from different random starts make different errors, so their average tends to beat each of them. It also
# costs $M$ times as much to run, which makes it the classic thing to distil. We average the members' soft targets:
# $$\bar p = \frac1M \sum_{m=1}^M p^{(T)}_m.$$
# Averaging the *logits* gives something else, a normalised geometric mean, in which one confident member can veto a class.
#
# **By hand.** At $T = 1$, members with logits $(6, 0)$ and $(0, 2)$ predict $(0.998, 0.002)$ and $(0.119, 0.881)$.
# So $\bar p = (0.558, 0.442)$, which reports their disagreement. The mean logits $(3, 1)$ would give $(0.881, 0.119)$, which hides it.


# %%
def ensemble_targets(member_logits: Tensor, temperature: float) -> Tensor:
    """Return the arithmetic mean of the members' probabilities at `temperature`.

    `member_logits` is (M, B, C), for M >= 1 members, and may be as large as ±1,000.
    The result is (B, C).
    """
    ### BEGIN SOLUTION
    return soft_targets(member_logits, temperature).mean(dim=0)
    ### END SOLUTION


# %%
check("ensemble_targets")

# %% [markdown]
# ### Experiment 2: a student alone, and distilled (about 25 seconds)
# The student has one hidden layer of 64 units and no convolutions. We train it in four ways, always for 4,000 steps:
#
# | Images | Alone | Distilled, at $T = 4$ |
# | --- | --- | --- |
# | 1,000 | their labels | their labels and soft targets, $\alpha = 0.9$ |
# | 12,000 | their labels | soft targets and **no labels**, $\alpha = 1$ |
#
# The first row is run three times, in pairs that share their initial weights and batches, so that you can set the effect beside the noise.
# The teacher is the ensemble of three. It never changes, so we compute its targets once and replay them. Your loss wants logits, and $T \log \bar p$
# serves: at temperature $T$ its softmax is $\bar p$ again.
#
# **Predict first:** put the four students in order.

# %%
TEACHING = ("ensemble_targets", "distillation_loss", "distillation_step")

if check.ready(*TEACHING):

    def ensemble(images: Tensor, temperature: float) -> Tensor:
        members = torch.stack([kit.predict(member, images) for member in teachers])
        return ensemble_targets(members, temperature)

    heat = 4.0
    taught = heat * ensemble(train_images, heat).log().float()

    def new_student(
        rows: slice | Tensor, alpha: float, name: str, seed: int = 0, width: int = 64
    ) -> nn.Module:
        """Train a student on some rows of the training set."""
        seed_everything(seed)
        data = train_images[rows], train_labels[rows], taught[rows]
        return kit.train(
            distillation_step, kit.mlp(width), *data, temperature=heat, alpha=alpha, name=name
        )

    arms = {  # how many images, alpha, how many runs
        "1,000 images, alone": (1000, 0.0, 3),
        "1,000 images, distilled": (1000, 0.9, 3),
        "12,000 images, alone": (12000, 0.0, 1),
        "12,000 images, distilled": (12000, 1.0, 1),
    }
    students = {
        arm: [new_student(slice(count), mix, arm, seed) for seed in range(runs)]
        for arm, (count, mix, runs) in arms.items()
    }
    scores = {arm: [test_accuracy(model) for model in models] for arm, models in students.items()}
    ensemble_accuracy = kit.accuracy(ensemble(test_images, 1.0), test_labels)
    show(draw.plot_students(scores, ensemble_accuracy), "a4_students")
else:
    show_reference("a4_students")

# %% [markdown]
# **Healthy:** on 1,000 images, distillation gains three or four points. On 12,000, soft targets do
# about as well as the labels and **no better**: at this scale the claim holds only when data is
# scarce.

# %% [markdown]
# ### Experiment 3: size and latency against accuracy (about 10 seconds)
# We distil a narrower and a wider student on all the images, and time every model on a batch of 250.
#
# **Predict first:** one teacher has four times as many parameters as the 64-unit student. How many times slower is it?

# %%
if check.ready(*TEACHING):
    by_width = {
        16: new_student(slice(None), 1.0, "16 units", width=16),
        64: students["12,000 images, distilled"][0],
        256: new_student(slice(None), 1.0, "256 units", width=256),
    }
    entrants = {f"student, {units} units": ([m], test_accuracy(m)) for units, m in by_width.items()}
    entrants["one teacher"] = teachers[:1], teacher_accuracies[0]
    entrants["ensemble of three"] = teachers, ensemble_accuracy
    costs = {
        name: (kit.size(models), kit.latency(models, test_images[:250]), score)
        for name, (models, score) in entrants.items()
    }
    for name, (parameters, milliseconds, score) in costs.items():
        print(f"{name:<20}{parameters:>9,} parameters{milliseconds:>8.2f} ms{score:>7.1f}%")
    show(draw.plot_costs(costs), "a4_costs")
else:
    show_reference("a4_costs")

# %% [markdown]
# **Healthy:** on a CPU, that student is dozens of times faster than the ensemble, and about three
# points less accurate. One teacher takes about a third of the ensemble's time. Parameters are a
# poor guide to time, since a convolution uses each weight at hundreds of positions. Expect a
# smaller ratio on a GPU, which models of this size do not keep busy.

# %% [markdown]
# ### Question 1: when is a teacher worth having?
# (a) In Experiment 2, why do soft targets help with 1,000 images, but not with 12,000? (b) A classmate concludes that
# "distillation gets more out of the same 1,000 labels". What is wrong with that, and what experiment would test it?
# (c) Describe a situation in which the student distilled on 12,000 images is the one that you would want. A sentence or two each.

# %% [markdown] tags=["answer"]
# (a) The student can memorise 1,000 labels in many ways, and soft targets narrow the choice: each image gives nine
# numbers about how the classes relate, and not just one class. With 12,000 images the labels constrain it well already. Its limit is
# then its architecture, and it spends some of that small capacity on matching the teacher's minor probabilities.
#
# (b) The teachers were trained on all 12,000 labels, and that knowledge reaches the student through their targets. A fair test
# trains the teachers on the same 1,000 labelled images as the student.
#
# (c) It used no labels, and is far faster than its teacher. So it suits anyone who has a trained model and plenty of unlabelled
# inputs, but who lacks the original labels or cannot afford to run that model.

# %% [markdown]
# ### Experiment 4: a class that the student never sees (about 5 seconds)
# Hinton and his colleagues removed every 3 from a student's handwritten digits, and it learned to recognise 3s all the same. We remove every **dress**.
# The teachers have seen dresses; the students see only the other nine classes.
#
# Since the right answer was never "dress", the distilled student will be slow to say so. One number can correct that: a bonus
# added to its dress logit, chosen for the best overall accuracy on the validation set (which does hold dresses).
#
# **Predict first:** what share of the test set's dresses can it recognise?

# %%
if check.ready(*TEACHING):
    dress = CLASSES.index("dress")
    no_dresses = train_labels != dress
    untaught = new_student(no_dresses, 0.0, "no dresses, alone")
    told = new_student(no_dresses, 1.0, "no dresses, distilled")

    nudge = torch.eye(10, device=device())[dress]
    valid_logits = kit.predict(told, valid_images)
    bonus = max(
        (half / 2 for half in range(13)),
        key=lambda amount: kit.accuracy(valid_logits + amount * nudge, valid_labels),
    )
    told_logits = kit.predict(told, test_images)
    answers = {
        "alone": kit.predict(untaught, test_images),
        "distilled": told_logits,
        f"distilled, dress logit + {bonus}": told_logits + bonus * nudge,
    }
    by_class = {
        name: [
            kit.accuracy(rows[test_labels == c], test_labels[test_labels == c]) for c in range(10)
        ]
        for name, rows in answers.items()
    }
    show(draw.plot_omitted(by_class), "a4_omitted_class")
else:
    show_reference("a4_omitted_class")

# %% [markdown]
# **Healthy:** none for the student alone, about half for the distilled one, and over 80% with the
# bonus.

# %% [markdown]
# ### Question 2: where did the dresses come from?
# (a) No image that the distilled student saw was a dress. What in its training told it what a dress looks like? Think of the
# teacher's targets at $T = 4$ for a coat and for a shoe, as in Experiment 1. (b) What would happen to its accuracy on dresses as $T \to 0$? (c) Which classes lose accuracy
# when the bonus is added, and why those?

# %% [markdown] tags=["answer"]
# (a) The teacher gives every image a dress probability, higher for a long, narrow top than for a shoe. To match those numbers the
# student must learn a function that measures how dress-like an image is, and real dresses score highest on it.
#
# (b) It would fall towards zero. The targets become the teacher's first choice, which is almost never "dress" on these images, so the
# graded signal disappears.
#
# (c) The garments that look most like dresses: chiefly T-shirts, shirts and coats. Their dress logit was close to the top already, so
# the bonus tips some over. For shoes and bags it is far too low for that.

# %% [markdown]
# ## Exercise 7: the gradient, by hand (about 2 lines)
# What does the soft loss ask of each logit? For one example, only the term $-\sum_j p_j \log q_j$ of the divergence depends on the student, and
# $$\log q_j = \frac{z_j}{T} - \log \sum_k e^{z_k / T}
#   \qquad\text{gives}\qquad
#   \frac{\partial \log q_j}{\partial z_i} = \frac{[i = j] - q_i}{T},$$
# where $[i = j]$ is 1 if $i = j$ and 0 otherwise. Finish the derivation on paper: weight by $-p_j$, sum over $j$ using $\sum_j p_j = 1$,
# and then account for the $T^2$ and for the mean over the batch. Very little is left.
#
# **By hand.** For teacher $(3, 1, 0)$, student $(1, 2, 0)$ and $T = 2$ we have $p = (0.6285, 0.2312, 0.1402)$ and $q = (0.3072, 0.5065, 0.1863)$.
# In a batch of one, your formula should give $(-0.643, 0.551, 0.092)$. So descent raises the first logit, where the student falls short of the teacher, and lowers the others.


# %%
def soft_loss_gradient(
    student_logits: Tensor, teacher_logits: Tensor, temperature: float
) -> Tensor:
    """Return the gradient of the soft loss with respect to `student_logits`.

    The soft loss is `distillation_loss` at alpha = 1: it includes T² and the mean over the batch.
    The logits are (B, C) and may be as large as ±1,000. The result is (B, C).
    Use your own formula. The tests switch autograd off, and PyTorch's `grad`, `backward`,
    `jacobian`, `jacrev`, `jacfwd` and `vjp` are banned.
    """
    ### BEGIN SOLUTION
    gap = soft_targets(student_logits, temperature) - soft_targets(teacher_logits, temperature)
    return temperature * gap / len(student_logits)
    ### END SOLUTION


# %%
check("soft_loss_gradient")

# %% [markdown]
# ## Exercise 8: infinite temperature is logit matching (about 3 lines)
# When $T$ is large beside the logits, $e^{x} \approx 1 + x$ makes the softmax linear. With $\bar z$ for the mean of one example's $C$ logits,
# $$q_i \approx \frac1C \Big(1 + \frac{z_i - \bar z}{T}\Big),$$
# and likewise for $p_i$. Put both into your gradient and $T$ cancels. What remains is the gradient of a squared error, which is also the limit of the soft loss itself:
# $$\lim_{T \to \infty} T^2 \, \mathrm{KL}\big(p^{(T)} \,\|\, q^{(T)}\big) = \frac{1}{2C} \sum_i \big((z_i - \bar z) - (v_i - \bar v)\big)^2.$$
# So regression on the teacher's logits, which Ba and Caruana (2014) used to compress networks, is a special case of distillation. The means
# drop out because a softmax cannot see a constant added to all of its logits.
#
# **By hand.** The student $(1, 2, 0)$ centres to $(0, 1, -1)$, and the teacher $(3, 1, 0)$ to $(\tfrac53, -\tfrac13, -\tfrac43)$.
# The squared differences add up to $\tfrac{25 + 16 + 1}{9}$, and dividing by $2C = 6$ gives $0.778$. The soft loss was 0.881 at $T = 4$; at $T = 100$ it is 0.783.


# %%
def logit_matching_loss(student_logits: Tensor, teacher_logits: Tensor) -> Tensor:
    """Return the limit of the soft loss as T grows: the formula above, averaged over the batch.

    The logits are (B, C), and the result is a scalar tensor. Its gradient reaches
    `student_logits` and never `teacher_logits`. Leave the arguments unchanged.
    """
    ### BEGIN SOLUTION
    gap = student_logits - teacher_logits.detach()
    gap = gap - gap.mean(dim=-1, keepdim=True)  # the same as centring each model's logits
    return gap.square().mean() / 2
    ### END SOLUTION


# %%
check("logit_matching_loss")

# %% [markdown]
# ### Experiment 5: the gradient as $T$ grows (1 second)
# On a batch of random logits, we measure your hand-derived gradient, and compare it with autograd's gradient of your logit-matching loss.
#
# **Predict first:** without the factor $T^2$, what happens to the gradient when $T$ doubles?

# %%
if check.ready("soft_loss_gradient", "logit_matching_loss"):
    seed_everything()
    learner, target = 3 * torch.randn(2, 256, 10, device=device())
    guess = learner.clone().requires_grad_()
    (limit,) = torch.autograd.grad(logit_matching_loss(guess, target), guess)
    slopes = {2**power: soft_loss_gradient(learner, target, 2.0**power) for power in range(8)}
    lengths = {
        "with T²": [slope.norm().item() for slope in slopes.values()],
        "without T²": [slope.norm().item() / t**2 for t, slope in slopes.items()],
    }
    gaps = [((slope - limit).norm() / limit.norm()).item() for slope in slopes.values()]
    show(draw.plot_gradients(list(slopes), lengths, gaps), "a4_gradients")
else:
    show_reference("a4_gradients")

# %% [markdown]
# **Healthy:** on the left one curve levels off while the other plunges. On the right the distance
# ends up halving each time that $T$ doubles.

# %% [markdown]
# ### Question 3: choosing the temperature
# (a) Someone drops the $T^2$, keeps $\alpha = 0.5$, and raises $T$ from 1 to 16. Roughly what happens to the balance between the two
# terms, and what does their student learn from? (b) If high temperatures reveal more, why not always match logits? Think of a
# class whose teacher logit is $-20$ and of a student too small to fit everything.

# %% [markdown] tags=["answer"]
# (a) The divergence's gradient falls about as $1/T^2$: one factor comes from the chain rule, and one from $q - p$ shrinking. At $T = 16$
# it is over a hundred times weaker, while the hard loss is as it was. The student learns almost wholly from the labels.
#
# (b) Logit matching cares as much about $-20$ against $-25$ as about the two leading classes. The teacher's own loss hardly constrained
# such logits, so they are partly noise, and they never decide a prediction. A small student wastes capacity on them. A moderate
# temperature shows the plausible runners-up and still ignores the hopeless classes.

# %% [markdown]
# ## Exercise 9: a student cut from its teacher (about 2 lines)
# DistilBERT (Sanh et al., 2019) halves BERT's twelve layers. Its authors report a model 40% smaller and 60% faster that
# keeps 97% of BERT's score on the GLUE benchmark. The last three exercises are its ingredients.
#
# The first is not to start from nothing. The student is as *wide* as the teacher, so a teacher's layer fits into it. And since a transformer
# layer only adds a correction to its input, a stack with some layers missing still does something sensible. So the student begins as every second layer of the teacher.
#
# **By hand.** From six layers we keep numbers 0, 2 and 4, and from five layers the same three.
#
# Assigning a module to a second name does not copy it. If the two models share a tensor, then training the
# student silently rewrites its teacher. Python's `copy` module is imported for you.

# %%
show(draw.layers_picture())


# %%
def every_second_layer(teacher_layers: nn.ModuleList) -> nn.ModuleList:
    """Return a new `nn.ModuleList` of copies of layers 0, 2, 4, ..., in that order.

    There is at least one layer, and a layer may be any module. Each copy starts with the values of
    its original's parameters and buffers, and shares no memory with it.
    The teacher may be frozen, but every parameter of the result must have `requires_grad` on.
    The teacher must stay as it was: frozen, if it was frozen.
    """
    ### BEGIN SOLUTION
    copies = nn.ModuleList(copy.deepcopy(layer) for layer in list(teacher_layers)[::2])
    return copies.requires_grad_(True)
    ### END SOLUTION


# %%
check("every_second_layer")

# %% [markdown]
# ## Exercise 10: a cosine loss on hidden states (about 2 lines)
# Equal widths also let the student imitate the teacher's insides. At each token, DistilBERT turns the student's last hidden vector $s$ towards the teacher's, $t$:
# $$\ell(s, t) = 1 - \frac{s \cdot t}{\lVert s \rVert \, \lVert t \rVert}.$$
# This is 0 for the same direction, 1 at right angles and 2 for opposite directions, whatever the lengths. Sentences in a batch are padded to one
# length $L$, and the vectors at the padding mean nothing, so only real tokens count (the left of the picture).
#
# **By hand.** A sentence has two tokens and one pad. The student's vectors are $(1, 0), (3, 4), (1, 1)$ and the teacher's are $(0, 2), (4, 3), (-1, -1)$.
# The real tokens have cosines $0$ and $\tfrac{24}{25}$, so the loss is $(1 + 0.04) / 2 = 0.52$.

# %%
show(draw.positions_picture())


# %%
def cosine_loss(student_hidden: Tensor, teacher_hidden: Tensor, is_token: Tensor) -> Tensor:
    """Return the mean of 1 - cosine over all the real tokens of the batch, as a scalar tensor.

    The hidden states are (B, L, D), and no vector is zero. `is_token` is (B, L) bool: True at a
    real token and False at padding, which may be anywhere. The batch has at least one real token.
    Every real token weighs the same, however long its sentence is.
    The gradient reaches `student_hidden` and never `teacher_hidden`.
    """
    ### BEGIN SOLUTION
    cosines = F.cosine_similarity(student_hidden, teacher_hidden.detach(), dim=-1)  # (B, L)
    return (1 - cosines)[is_token].mean()
    ### END SOLUTION


# %%
check("cosine_loss")

# %% [markdown]
# ### Experiment 6: what is a good start worth? (about 10 seconds)
# BERT is too large for us, so we train a four-layer transformer that reads an image as a sentence of seven horizontal strips.
# Two students have two layers each, and both inherit the teacher's input and output layers. One gets its middle from your
# `every_second_layer` and the other starts at random. We distil each on 1,000 images, for runs of several lengths. Your cosine loss is
# only a measurement here: it tells us how close each student's hidden states are to the teacher's.
#
# **Predict first:** how accurate is half of a teacher, before any training at all?

# %%
if check.ready("distillation_loss", "distillation_step", "every_second_layer", "cosine_loss"):
    seed_everything()
    deep = kit.StripTransformer(depth=4)
    kit.train(distillation_step, deep, train_images, train_labels, steps=600, name="teacher")
    deep.requires_grad_(False)
    deep_accuracy = test_accuracy(deep)
    lesson = train_images[:1000], train_labels[:1000], kit.predict(deep, train_images[:1000])
    deep_states = deep.hidden(test_images)
    all_real = torch.ones(deep_states.shape[:2], dtype=torch.bool, device=device())

    run_lengths = [0, 20, 80, 320]
    start_scores: dict[str, list[float]] = {"random layers": [], "copied layers": []}
    start_distances: dict[str, list[float]] = {start: [] for start in start_scores}
    for start in start_scores:
        for length in run_lengths:
            shallow = kit.StripTransformer(depth=2).to(device())
            shallow.embed.load_state_dict(deep.embed.state_dict())
            shallow.head.load_state_dict(deep.head.state_dict())
            if start == "copied layers":
                shallow.layers = every_second_layer(deep.layers)
            if length:
                kit.train(
                    distillation_step,
                    shallow,
                    *lesson,
                    temperature=4.0,
                    alpha=0.9,
                    steps=length,
                    rate=3e-3,
                    name=start,
                )
            start_scores[start].append(test_accuracy(shallow))
            states = shallow.requires_grad_(False).hidden(test_images)
            start_distances[start].append(cosine_loss(states, deep_states, all_real).item())
    show(draw.plot_starts(run_lengths, start_scores, start_distances, deep_accuracy), "a4_starts")
else:
    show_reference("a4_starts")

# %% [markdown]
# **Healthy:** the copied student starts far ahead, and is within a point or two of the teacher
# after 20 steps. The random one closes most of the gap in accuracy, but its hidden states stay
# further away.

# %% [markdown]
# ## Exercise 11: distilling a masked language model (about 5 lines)
# BERT learns by filling in blanks. Some positions of a sentence are *selected* and hidden, and the model predicts the original word at each, out of a vocabulary of $V$.
# Every blank is a classification problem, and an ideal one to distil: for "the [MASK] sat on", the label says only "cat", while the teacher also knows about "dog" and "child".
#
# The model gives logits at all positions, but only the set $S$ of selected ones counts (the right of Exercise 10's picture). With $\mathcal L$ from Exercise 4,
# $$\mathcal L_{\text{MLM}} = \frac{1}{|S|} \sum_{(b, l) \in S} \mathcal L(z_{bl}, v_{bl}, y_{bl}).$$
# DistilBERT is trained on a weighted sum of the soft, hard and cosine losses. (Its soft loss can also be taken over every real token. Here it is over $S$.)
#
# **By hand.** Suppose that the three blanks in the picture have losses of 1 and 2 in the first sentence and 6 in the second. The result is $9 / 3 = 3$.
# It is not $9 / 10$, the mean over all positions, nor $(1.5 + 6) / 2$, the mean of the sentences' means.
#
# Selection is random, so now and then a small batch has no blank at all. One NaN would ruin the whole run.


# %%
def masked_distillation_loss(
    student_logits: Tensor, teacher_logits: Tensor, labels: Tensor, temperature: float, alpha: float
) -> Tensor:
    """Return the mean distillation loss over all the selected positions, as a scalar tensor.

    The logits are (B, L, V). `labels` is (B, L) int64: the original word, from 0 to V - 1, at a
    selected position, and -100 at every other. Both the soft and the hard loss count selected
    positions only. The gradient reaches `student_logits` and never `teacher_logits`.
    If nothing is selected, return a zero that still depends on `student_logits`, so that
    `backward()` works and gives them a gradient of zeros. Leave the arguments unchanged.
    """
    ### BEGIN SOLUTION
    selected = labels != -100
    student, teacher = student_logits[selected], teacher_logits[selected]  # (|S|, V)
    if not selected.any():
        return student.sum()  # an empty sum is 0, and is part of the graph
    return distillation_loss(student, teacher, labels[selected], temperature, alpha)
    ### END SOLUTION


# %%
check("masked_distillation_loss")

# %% [markdown]
# ## {{ "Extra" if extra(12) else "Exercise 12" }}: keep only the top $k$ (about 3 lines{{ ", no points" if extra(12) }})
# We replayed ten numbers for each image. For a language model with 30,000 words and a billion blanks, that cache would take 60 TB in half precision.
# The usual remedy is to store each position's $k$ largest logits, and to rebuild a target from those alone.
#
# **By hand.** With $v = (3, 1, 0)$, $T = 2$ and $k = 2$, the target $(0.629, 0.231, 0.140)$ becomes $(0.731, 0.269, 0)$.
#
# Would the student of Experiment 4 still learn about dresses with $k = 2$?


# %%
def top_k_targets(logits: Tensor, temperature: float, k: int) -> Tensor:
    """Return soft targets that are 0 outside each row's k largest logits, and still sum to 1.

    `logits` is (..., C), with no ties within a row, and 1 <= k <= C.
    The result is (..., C), with every class in its original place.
    """
    ### BEGIN SOLUTION
    kept, classes = logits.topk(k, dim=-1)
    sparse = torch.full_like(logits, -torch.inf).scatter(-1, classes, kept)
    return torch.softmax(sparse / temperature, dim=-1)
    ### END SOLUTION


# %%
check("top_k_targets")

# %% [markdown]
# ## Handing in
#
# Save the notebook. Then, in a terminal, `make grade A=a4` runs all the public tests on the saved
# file, and `make submit A=a4` writes the zip to upload.

# %% [markdown]
# ## Further reading
# - Buciluă, Caruana and Niculescu-Mizil (2006), *Model Compression*: an ensemble labels data for one small network.
# - Ba and Caruana (2014), *Do Deep Nets Really Need to be Deep?*: logit matching.
# - Hinton, Vinyals and Dean (2015), *Distilling the Knowledge in a Neural Network*: temperature, and the missing 3.
# - Sanh, Debut, Chaumond and Wolf (2019), *DistilBERT, a distilled version of BERT*.
#
# Fashion-MNIST is by Zalando Research (Xiao, Rasul and Vollgraf, 2017).
