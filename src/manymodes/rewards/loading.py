"""Imports a user's reward function, and fingerprints the code that was imported."""

import importlib
import inspect
import pkgutil
import re
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from manymodes.errors import InputError
from manymodes.storage import file_digest

_imported: dict[Path, str] = {}
"""Each file's digest when its code was loaded. It may be edited while this process lives."""


def load_reward(name: str) -> tuple[Callable[..., Any], list[str]]:
    """Also gives the digest of the file that defines it, and of the one that `name` names, if another."""
    if (folder := str(Path.cwd())) not in sys.path:
        sys.path.append(folder)
    try:
        for file, module in _files(name).items():
            if _imported.get(file) not in (None, present := file_digest(file)):
                importlib.reload(module)
            _imported[file] = present
        function, digests = pkgutil.resolve_name(name), list(map(file_digest, _files(name)))
    except Exception as error:
        raise InputError(
            f"reward.function: cannot load {name!r} ({type(error).__name__}: {error}). "
            "Write it as module.function, with the module installed or in the current directory."
        ) from error
    if not callable(function) or inspect.isclass(function):
        raise InputError(f"reward.function: {name!r} is not a function.")
    parameters = inspect.signature(function).parameters.values()
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
        raise InputError(f"reward.function: {name!r} must accept **kwargs, as it is passed every column.")
    if not digests:
        raise InputError(f"reward.function: put {name!r} in a file, so that changes to it can be noticed.")
    return function, digests


def _files(name: str) -> dict[Path, ModuleType]:
    function = pkgutil.resolve_name(name)
    prefixes = (name[: mark.start()] for mark in re.finditer("[.:]", name))
    named = [sys.modules[prefix] for prefix in prefixes if prefix in sys.modules][-1:]
    modules = [inspect.getmodule(function), *named]
    return {Path(file): each for each in modules if each and (file := getattr(each, "__file__", None))}
