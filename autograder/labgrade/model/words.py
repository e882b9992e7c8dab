"""Write numbers as messages show them."""


def rounded(number: float) -> str:
    """Return a number to two decimal places at most, as in "3" and "3.33"."""
    return f"{round(number, 2):g}"


def counted(number: float, noun: str) -> str:
    """Return a number with its noun, as in "1 day" and "2 days"."""
    if number == 1:
        return f"1 {noun}"
    return f"{number:g} {noun}s"
