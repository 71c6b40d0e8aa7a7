"""A program made of scenarios. `program` runs them all correctly and prints "ok"; `program faulty` makes their mistakes.

A comment "<- KIND: WORDS" marks each line on which that run must give a finding, whose text has those words.
"""

import sys

faulty = "faulty" in sys.argv
_all = []


def scenario(function):
    _all.append(function)


def pick(right, wrong):
    return wrong if faulty else right


def run_all():
    wrong = [function.__name__ for function in _all if not function()]
    print(f"wrong result: {wrong}" if wrong else "ok")
