# %% [markdown]
# # Fitting a line
# ![A line](pictures/line.svg)

# %% tags=["setup"]
from labgrade import checker

check = checker("k1_fit")

# %%
import numpy as np

POINTS = np.loadtxt("points.csv", delimiter=",", skiprows=1)


# %%
def forward(x, w):
    """Return `w` times `x`. Raise ValueError if `x` is empty."""
    ### BEGIN SOLUTION
    if len(x) == 0:
        raise ValueError("x is empty")
    return w * x
    ### END SOLUTION


def backward(x, upstream):
    """Return the gradient for `w`."""
    ### BEGIN SOLUTION
    return (x * upstream).sum()
    ### END SOLUTION


# %%
check("scale")


# %%
class Line:
    def __init__(self, w):
        """Keep the slope as `self.w`."""
        ### BEGIN SOLUTION
        self.w = w
        ### END SOLUTION

    def __call__(self, x):
        ### BEGIN SOLUTION
        return forward(x, self.w)
        ### END SOLUTION


# %%
check("Line")

# %%
# Set the step size, and the number of steps to 3.
### BEGIN SOLUTION
_curvature = (POINTS[:, 0] ** 2).sum()
best_lr: float = 1 / _curvature
steps = 3
### END SOLUTION

# %%
check("settings")


# %%
def fit(y):
    """Return the slope after `steps` steps of gradient descent from 0, for the x of POINTS."""
    ### BEGIN SOLUTION
    x = POINTS[:, 0]
    w = 0.0
    for _ in range(steps):
        w -= best_lr * backward(x, forward(x, w) - y)
    return w
    ### END SOLUTION


# %%
check("fit")


# %%
def total(n):
    """Return the sum of the numbers below `n`, in little time and memory."""
    ### BEGIN SOLUTION
    return n * (n - 1) // 2
    ### END SOLUTION


# %%
check("total")
