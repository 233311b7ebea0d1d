"""The public signatures and the commands' options, as plain data."""

import inspect
from importlib import import_module
from types import ModuleType
from typing import Any

import click

from c2i.cli.commands import main

PUBLIC_MODULES = (
    "c2i",
    "c2i.datasets",
    "c2i.experiments",
    "c2i.features",
    "c2i.models",
    "c2i.plots",
    "c2i.review",
    "c2i.tagger",
    "c2i.widgets",
    "c2i_core.distance",
    "c2i_core.metric",
    "c2i_core.scoring",
    "c2i_core.solver",
)
_INTERNAL = (
    "\n\nInternal: "  # A docstring with such a paragraph keeps a method out of the reference.
)


def public_names() -> dict[str, list[str] | None]:
    """The `signatures`, and each command's options with their choices."""
    options = {
        f"{command} {flag}": choices
        for command, own in commands().items()
        for flag, choices in own.items()
    }
    return signatures() | options


def signatures() -> dict[str, list[str] | None]:
    """The parameters of each public function, class and method. A property has None."""
    found: dict[str, list[str] | None] = {}
    modules = list(PUBLIC_MODULES)
    for module in map(import_module, modules):
        for name in module.__all__:
            item, full_name = member(module, name), f"{module.__name__}:{name}"
            if isinstance(item, ModuleType):  # Such as c2i.plots.charts.
                modules.append(item.__name__)
                continue
            found[full_name] = parameters(item)
            for own in own_members(item):
                found[f"{full_name}.{own}"] = parameters(getattr(item, own))
    return found


def parameters(item: Any) -> list[str] | None:
    """Each parameter as `name` or `name=default`, with `*` before the keyword-only ones."""
    if not callable(item) or (isinstance(item, type) and issubclass(item, Warning)):
        return None
    words: list[str] = []
    for parameter in inspect.signature(item).parameters.values():
        if parameter.kind is parameter.KEYWORD_ONLY and "*" not in words:
            words.append("*")
        if not parameter.name.startswith("_"):
            words.append(str(parameter.replace(annotation=parameter.empty)))
    return words


def commands() -> dict[str, dict[str, list[str]]]:
    """By command and flag, the choices that each option has, if any."""
    return {
        f"c2i {name}".strip(): {
            flag: sorted(getattr(option.type, "choices", ()))
            for option in command.params
            if isinstance(option, click.Option)
            for flag in option.opts
        }
        for name, command in {"": main, **main.commands}.items()
    }


def member(module: ModuleType, name: str) -> Any:
    return (
        getattr(module, name)
        if hasattr(module, name)
        else import_module(f"{module.__name__}.{name}")
    )


def own_members(item: Any) -> list[str]:
    """The public methods and properties that c2i defines, and not scikit-learn."""
    own = [kind for kind in getattr(item, "__mro__", ()) if kind.__module__.startswith("c2i")]
    return sorted(
        {
            name
            for kind in own
            for name, value in vars(kind).items()
            if hasattr(value, "__get__") and not name.startswith(("_", "set_"))
            if _INTERNAL not in (inspect.getdoc(value) or "")
        }
    )
