"""A plain gradescope-utils autograder: the notebook's code and unittest share one process.

python -m benchmarks.run_tests NOTEBOOK RESULTS
"""

from __future__ import annotations

import json
import sys
import unittest
from pathlib import Path
from typing import Any

from gradescope_utils.autograder_utils.decorators import weight
from gradescope_utils.autograder_utils.json_test_runner import JSONTestRunner

from benchmarks.standin import packed_tests, run_test


def _case(hidden: bool, number: int, namespace: dict[str, Any]) -> unittest.TestCase:
    class Case(unittest.TestCase):
        @weight(packed_tests(hidden)[number].points)
        def test(self) -> None:
            run_test(hidden, number, namespace)

    return Case("test")


def main(notebook: Path, results: Path) -> None:
    namespace: dict[str, Any] = {"__name__": "__main__"}
    for cell in json.loads(notebook.read_bytes())["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), namespace)
    suite = unittest.TestSuite(
        _case(hidden, number, namespace)
        for hidden in (False, True)
        for number in range(len(packed_tests(hidden)))
    )
    with results.open("w", encoding="utf-8") as stream:
        JSONTestRunner(stream=stream).run(suite)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
