"""Finite-sample inference for nonlinear regression and networks by calming."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from calming.inference.fitting import fit
    from calming.inference.regressor import NetworkRegressor
    from calming.inference.result import Fit

__all__ = ["Fit", "NetworkRegressor", "fit"]

# Imported on first use: JAX and scikit-learn each take about a second to load.
_MODULES = {"Fit": "result", "NetworkRegressor": "regressor", "fit": "fitting"}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'calming' has no attribute {name!r}")
    return getattr(import_module(f"calming.inference.{_MODULES[name]}"), name)
