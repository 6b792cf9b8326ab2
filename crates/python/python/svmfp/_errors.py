"""The exceptions."""

import json
import re

from ._certificate import Certificate


def _in_python_terms(message: str) -> str:
    """Spells the command line's options and settings, which the library's messages name, as keywords."""
    message = re.sub(r"--(missing|scale) (drop|mean|standard|range)\b", r'\1="\2"', message.replace("--set ", ""))
    message = message.replace("--class-weight", "class_weight").replace("svmfp-model models", "svmfp.catalogue()")
    message = re.sub(r"`(\w+)\.(kernel|gamma|degree|coef0)`", r"`\1__\2`", message)
    return re.sub(r"--(budget|folds|groups|memory|method|metric|over|positive|probability|scale|tol)\b", r"\1", message)


class Error(ValueError):
    """What was asked cannot be done with this model, these settings or this data."""

    def __str__(self) -> str:
        """The cause."""
        return _in_python_terms(str(self.args[0]))


class ModelError(Error):
    """A model's source is wrong. The message is the compiler's diagnostic, with the place marked."""

    def __str__(self) -> str:
        """The diagnostic, on lines of its own so that its marks stay aligned."""
        return f"\n{self.args[0]}"


class SolveError(Error):
    """A solve ended without a certified solution."""

    @property
    def certificate(self) -> Certificate:
        """How it ended, and how far it came."""
        return Certificate.from_report(json.loads(self.args[1]))


class NoSolutionError(SolveError):
    """The problem is infeasible or unbounded, or nu is outside its usable range."""


class ConvergenceError(SolveError):
    """The solve reached a limit before it reached the tolerance."""
