"""Keeping the finished parts of a long experiment, so that it can go on from them."""

import ast
import io
import json
import os
import pickle
import sys
import sysconfig
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from importlib.util import find_spec, resolve_name
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import joblib
import numpy as np
import pandas as pd
from sklearn.base import clone

from c2i.experiments.run import PICKLING_ERRORS, Data, Run
from c2i.features.base import PatchExtractor
from c2i.runtime.cache import read_entry
from c2i.runtime.files import replacing
from c2i_core.arrays import digest

_INSTALLED = [Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")]
_OUR_NAMES = "c2i", "c2i_core"
_DATA = bool, int, float, str, bytes, tuple, list, dict, np.ndarray
_MUTATORS = "append", "extend", "add", "update", "setdefault", "pop", "clear"


def resumed(
    folder: Path, method: Any, context: tuple, compute: Callable[[], Run], *, anew: bool
) -> Run:
    """Return the stored run of this very method in this context, or else make and store one."""
    identity = _identity(method)
    if identity is None:
        return compute()
    path = folder / f"{digest(identity, *context)}.npz"
    if not anew and (entry := read_entry(path, "scores", "facts")):
        return Run(entry["scores"], json.loads(entry["facts"].item()))
    finished = compute()
    with replacing(path) as partial, partial.open("wb") as file:
        np.savez(file, scores=finished.scores, facts=json.dumps(finished.facts))
    return finished


def data_fingerprint(data: Data) -> str | None:
    """A digest of the labels, and of the descriptors or of the image files that stand for them.

    None if the bags are objects that cannot be hashed.
    """
    bags = (
        data.bags.to_numpy()
        if isinstance(data.bags, pd.Series | pd.Index | pd.DataFrame)
        else data.bags
    )
    try:
        contents = [_content(item) for item in (bags if isinstance(bags, list | tuple) else [bags])]
    except PICKLING_ERRORS:
        return None
    return digest(contents, data.labels, data.known, data.groups)


def _identity(method: Any) -> str | None:
    """Return a digest of the parameters, the code and any network's weights, if that can be had."""
    fresh = clone(method, safe=False)
    parts = [fresh, *(fresh.get_params().values() if hasattr(fresh, "get_params") else ())]
    networks = [part.fingerprint() for part in parts if isinstance(part, PatchExtractor)]
    try:
        return (code := _code_digest(fresh)) and digest(code, joblib.hash(fresh), networks)
    except PICKLING_ERRORS:
        return None


def _content(item: Any) -> str:
    if isinstance(item, np.ndarray):
        return digest(item if item.dtype.kind in "biuf" else [_content(part) for part in item])
    if isinstance(item, str | os.PathLike) and os.path.isfile(item):  # noqa: PTH113  Path may raise.
        return digest(Path(item).read_bytes())
    return joblib.hash(item)


# A digest of the code that a method runs, so that an edit retires its stored runs.


def _code_digest(estimator: Any) -> str | None:
    """Return None for code from the running script or notebook, which leaves no file to compare.

    An installed library counts by its version. The user's modules, and all that they import, count
    both by their files and as they are in memory, since either may be the newer.
    """
    waiting, parts = _modules_of(estimator), {}
    if "__main__" in waiting:
        return None
    while waiting:
        if (name := waiting.pop()) not in parts:
            parts[name], imported = _module_digest(name)
            waiting |= imported
    return digest(_our_code(), sorted(parts.items()))


def _modules_of(estimator: Any) -> set[str]:
    """Return the modules of all the classes and functions that an estimator holds."""
    found = set[str]()

    class Collector(pickle.Pickler):
        def reducer_override(self, value: Any) -> Any:
            if isinstance(value, type | FunctionType):
                found.update(own.__module__ for own in getattr(value, "__mro__", [value]))
            return NotImplemented

    Collector(io.BytesIO()).dump(estimator)
    return found


def _module_digest(name: str) -> tuple[str, set[str]]:
    """Return a digest of one module, and the user's modules that it may import."""
    package = name.partition(".")[0]
    file = _file_of(name)
    if package in _OUR_NAMES or file is None:
        return "", set()
    if _is_installed(file):
        return str(getattr(sys.modules.get(package), "__version__", "")), set()
    content = file.read_bytes()
    try:
        nodes = list(ast.walk(ast.parse(content)))
    except (SyntaxError, ValueError):  # It is compiled, or is being edited.
        return digest(content), set()
    parent = name if file.stem == "__init__" else name.rpartition(".")[0]
    imported = {own for own in _imports(nodes, parent) if _is_users(own)}
    loaded = (
        list(_in_memory(sys.modules[name], name, set(_variables(nodes))))
        if name in sys.modules
        else []
    )
    return digest(content, loaded), imported


def _file_of(name: str) -> Path | None:
    origin = getattr(sys.modules.get(name), "__file__", None)
    if origin is None:
        with suppress(ImportError, ValueError, AttributeError):
            origin = getattr(find_spec(name), "origin", None)
    return Path(origin) if origin and Path(origin).is_file() else None


def _is_users(name: str) -> bool:
    package = name.partition(".")[0]
    if package in _OUR_NAMES:
        return False
    top = _file_of(package)  # Looking further down would import a library.
    return not (top and _is_installed(top)) and _file_of(name) is not None


def _is_installed(file: Path) -> bool:
    return "site-packages" in file.parts or any(map(file.is_relative_to, _INSTALLED))


def _imports(nodes: list[ast.AST], package: str) -> Iterator[str]:
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):
                yield (base := resolve_name("." * node.level + (node.module or ""), package))
                yield from (f"{base}.{alias.name}" for alias in node.names)


def _variables(nodes: list[ast.AST]) -> Iterator[str]:
    """Yield the names that a module changes as it runs, such as counters. They are no settings."""
    for node in nodes:
        match node:
            case ast.Global(names=names):
                yield from names
            case ast.Attribute(attr=name, ctx=ast.Store()):
                yield name
            case ast.Call(args=[_, ast.Constant(value=str(name)), _]):
                yield from [name] * ast.unparse(node.func).endswith("setattr")
            case ast.Subscript(value=target, ctx=ast.Store()):
                yield ast.unparse(target).rpartition(".")[2]
            case ast.Attribute(value=target, attr=method) if method in _MUTATORS:
                yield ast.unparse(target).rpartition(".")[2]


def _in_memory(holder: object, module: str, variables: set[str]) -> Iterator[object]:
    """Yield the settings of a module or a class, and the code of its functions and classes."""
    for name, value in vars(holder).items():
        value = value.__func__ if isinstance(value, staticmethod | classmethod) else value
        if isinstance(value, _DATA) and not (name in variables or name.startswith("__")):
            yield name, joblib.hash(value)
        elif isinstance(value, FunctionType) and value.__module__ == module:
            yield _bytecode(value.__code__), joblib.hash([value.__defaults__, value.__kwdefaults__])
        elif (
            isinstance(value, type)
            and value.__module__ == module
            and isinstance(holder, ModuleType)
        ):
            yield from _in_memory(value, module, variables)


def _bytecode(code: CodeType) -> object:
    constants = [
        _bytecode(own) if isinstance(own, CodeType) else own
        for own in code.co_consts
        if not isinstance(own, frozenset)  # Its order differs between runs.
    ]
    return code.co_code, code.co_names, constants


@cache
def _our_code() -> str:
    folders = [Path(str(sys.modules[name].__file__)).parent for name in _OUR_NAMES]
    return digest(*(path.read_bytes() for own in folders for path in sorted(own.rglob("*.py"))))
