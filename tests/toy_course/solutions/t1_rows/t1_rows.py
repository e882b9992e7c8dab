# %% [markdown]
# # Rows

# %% tags=["setup"]
from labgrade import checker

check = checker("t1_rows")

# %%
import torch
import torch.nn.functional as F

EPS = 1e-5
device = torch.device("cuda" if torch.cuda.is_available() else "cpu")


# %%
def centre(x):
    """Subtract each row's mean, leaving `x` unchanged."""
    ### BEGIN SOLUTION
    return x - x.mean(dim=1, keepdim=True)
    ### END SOLUTION


# %%
check("centre")


# %%
def whiten(x):
    """Centre each row and divide by sqrt(variance + EPS), without `layer_norm`."""
    ### BEGIN SOLUTION
    centred = centre(x)
    return centred / (centred.square().mean(dim=1, keepdim=True) + EPS).sqrt()
    ### END SOLUTION


# %%
check("whiten")


# %%
def hinge(x, margin):
    """Return the sum of max(0, margin - x)."""
    ### BEGIN SOLUTION
    return F.relu(margin - x).sum()
    ### END SOLUTION


# %%
check("hinge")

# %% [markdown]
# ### Question 1: what is lost?
# Say what centring throws away.

# %% [markdown] tags=["answer"]
# The mean of each row.

# %% [markdown]
# ## The end
