"""The two ways in which a command stops without a traceback."""


class Refusal(Exception):
    """The input cannot be used. The message says why, and what to do."""


class Fault(Exception):
    """The grader or its set-up is at fault, so no score may be given."""
