"""A scenario is a function that every rank calls, and that asserts on its own rank."""

import os
from pathlib import Path

SCENARIOS = {}


def scenario(*marks):
    """The marks are those of its test."""

    def register(function):
        function.marks = marks
        SCENARIOS[function.__name__] = function
        return function

    return register


def shared_folder():
    """One folder for all jobs of a test run."""
    return Path(os.environ["SCENARIO_FOLDER"])
