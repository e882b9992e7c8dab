from labgrade.catalogue import alternative


@alternative("backward")
def with_a_product(x, upstream):
    return x @ upstream


@alternative("scale")
class with_an_error_of_its_own:
    class Empty(ValueError):
        pass

    def forward(x, w):
        if not x.size:
            raise Empty
        return x * w

    def backward(x, upstream):
        return sum(x * upstream)


@alternative("Line")
class by_itself:
    def __call__(self, x):
        return x * self.w


@alternative("Line")
class with_a_copy:
    def __init__(self, w):
        self.w = float(w)


@alternative("settings")
class typed_in:
    best_lr = 0.1


@alternative("best_lr")
class from_the_file:
    best_lr = 1 / sum(np.genfromtxt("points.csv", delimiter=",", names=True)["x"] ** 2)


@alternative("fit")
def in_closed_form(y):
    return POINTS[:, 0] @ y / (POINTS[:, 0] @ POINTS[:, 0])


@alternative("fit")
def from_one_point(y):
    return y[-1] / POINTS[-1, 0]


@alternative("total")
def from_the_square(n):
    return (n * n - n) // 2


@alternative("total")
def by_a_shift(n):
    return n * (n - 1) >> 1
