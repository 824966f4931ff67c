"""Imports a user's reward function, and fingerprints its code."""

import ast
import inspect
import pkgutil
import re
import sys
from collections.abc import Callable, Iterator
from importlib.util import resolve_name
from pathlib import Path
from typing import Any, NoReturn

from manymodes.errors import InputError
from manymodes.runtime.files import file_digest

_imported: dict[str, str] = {}
"""Each module's digest when its code was loaded. It may be edited while this process lives."""
IN_MEMORY = "python:"
_in_memory: dict[str, Callable[..., Any]] = {}


def reward_name(function: Callable[..., Any]) -> str:
    """Its dotted name or, where no file can be imported for it, one that holds its fingerprint."""
    _check_function(function, "reward")
    module, name = (getattr(function, each, "function") for each in ("__module__", "__qualname__"))
    if module != "__main__" and getattr(sys.modules.get(module), name, None) is function:
        return f"{module}.{name}"

    from datasets.fingerprint import Hasher  # It covers the code, and the values that this refers to.

    try:
        name = f"{IN_MEMORY}{name.rpartition('.')[2]}@{Hasher.hash(function)}"
    except Exception as error:
        raise InputError(
            f"reward: put {name} in a module, since changes to it cannot be noticed otherwise ({error})"
        ) from error
    _in_memory[name] = function
    return name


def lost_function(**_arguments: Any) -> NoReturn:
    """Stands for one that another process had in memory. Its run can still be evaluated and exported."""
    raise LookupError("the function is not in this process")


def load_reward(name: str, setting: str) -> tuple[Callable[..., Any], dict[str, Any]]:
    """Also gives the inputs of a stage that uses it."""
    if name.startswith(IN_MEMORY):
        return _in_memory.get(name, lost_function), {"reward.function": name}
    if (folder := str(Path.cwd())) not in sys.path:
        sys.path.append(folder)
    try:
        digests = _digests(name)
        if any(_imported.get(module, present) != present for module, present in digests.items()):
            for module in digests.keys() - {"__main__", *sys.stdlib_module_names}:
                sys.modules.pop(module, None)
            digests = _digests(name)
        _imported.update(digests)
        function = pkgutil.resolve_name(name)
    except Exception as error:
        raise InputError(
            f"{setting}: cannot load {name!r} ({type(error).__name__}: {error}). "
            "Write it as module.function, with the module installed or in the current directory."
        ) from error
    _check_function(function, f"{setting}: {name!r}")
    if not digests:
        raise InputError(f"{setting}: put {name!r} in a file, so that changes to it can be noticed.")
    defining, *named = (digests.pop(module) for module in _modules(name))
    return function, {
        "reward.function": [name, defining],
        "reward module": named or None,
        "reward imports": digests,
    }


def _check_function(function: Any, called: str) -> None:
    if not callable(function) or inspect.isclass(function):
        raise InputError(f"{called} is not a function.")
    parameters = inspect.signature(function).parameters.values()
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
        raise InputError(f"{called} must accept **kwargs, as it is passed every column.")


def _modules(name: str) -> dict[str, Path]:
    """The one that defines the function, and the one that `name` names, if another."""
    function = pkgutil.resolve_name(name)
    prefixes = (name[: mark.start()] for mark in re.finditer("[.:]", name))
    named = [sys.modules[prefix] for prefix in prefixes if prefix in sys.modules][-1:]
    modules = filter(None, [inspect.getmodule(function), *named])
    return {each.__name__: Path(file) for each in modules if (file := getattr(each, "__file__", None))}


def _digests(name: str) -> dict[str, str]:
    """Of those modules, and of the user's own that they import, at any depth and even within a function."""
    found, waiting = {}, _modules(name)
    while waiting:
        module, file = waiting.popitem()
        found[module] = file_digest(file)
        imported = {each: _own_file(each) for each in _imports(module, file) if each not in found}
        waiting |= {each: own for each, own in imported.items() if own}
    return found


def _imports(module: str, file: Path) -> Iterator[str]:
    package = module if file.stem == "__init__" else module.rpartition(".")[0]
    yield package
    for node in ast.walk(ast.parse(file.read_bytes())) if file.suffix == ".py" else ():
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            parent = resolve_name("." * node.level + (node.module or ""), package)
            yield from (parent, *(f"{parent}.{alias.name}" for alias in node.names))


def _own_file(module: str) -> Path | None:
    """None for a library's. Looking for the file runs no code."""
    if module.partition(".")[0] in ("", "manymodes", *sys.stdlib_module_names):
        return None
    stems = (Path(root, *module.split(".")) for root in sys.path if not root.endswith("-packages"))
    files = (file for stem in stems for file in (stem / "__init__.py", stem.with_suffix(".py")))
    return next(filter(Path.is_file, files), None)
