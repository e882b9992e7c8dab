"""Write numbers as messages show them."""


def rounded(number: float) -> str:
    """Return a number to two decimal places at most, as in "3" and "3.33"."""
    return f"{round(number, 2):g}"


def counted(number: float, noun: str) -> str:
    """Return a number with its noun, as in "1 day" and "2 days"."""
    if number == 1:
        return f"1 {noun}"
    return f"{number:g} {noun}s"


def in_words(number: int) -> str:
    """Return a count as prose has it: in words up to twenty, and in digits after that."""
    words = """no one two three four five six seven eight nine ten eleven twelve thirteen fourteen
        fifteen sixteen seventeen eighteen nineteen twenty""".split()  # noqa: SIM905
    if number < len(words):
        return words[number]
    return str(number)
