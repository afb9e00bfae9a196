"""Imports timm without PyTorch's compiler, which the gate never uses, and which takes a second to load.

timm and torchvision load it for a helper, a decorator and two optional kinds of attention. If a later release imports
the compiler itself, it gets the real one, and only that second is lost.
"""

import sys
from collections.abc import Callable
from functools import wraps
from importlib import import_module
from inspect import isfunction
from types import ModuleType
from typing import Any

import torch

_COMPILER, _UTILITIES = "torch._dynamo", "torch._dynamo.utils"
_OPTIONAL_ATTENTION = ("torch.nn.attention.flex_attention", "torch.nn.attention.varlen")
_disable: Callable[..., Any] = torch.compiler.disable


def import_timm() -> None:
    if "timm" in sys.modules:
        return
    stand_ins = _StandIns()
    sys.meta_path.insert(0, stand_ins)
    torch.compiler.disable = _disable_when_called  # type: ignore[assignment]
    try:
        import_module("timm")
    finally:
        torch.compiler.disable = _disable
        sys.meta_path.remove(stand_ins)
        stand_ins.make_way()


class _StandIns:
    def __init__(self) -> None:
        utilities = ModuleType(_UTILITIES)
        vars(utilities).update(is_compile_supported=_is_compile_supported, __getattr__=self._from_the_real_one)
        # Python takes a module that is None for one that is not installed.
        wanted: dict[str, Any] = {_UTILITIES: utilities, **dict.fromkeys(_OPTIONAL_ATTENTION)}
        self._in_place = [name for name in wanted if name not in sys.modules]
        sys.modules.update({name: wanted[name] for name in self._in_place})

    def find_spec(self, name: str, *_: object) -> None:
        """Python asks this before each import."""
        if name == _COMPILER:
            self.make_way()

    def make_way(self) -> None:
        while self._in_place:
            del sys.modules[self._in_place.pop()]

    def _from_the_real_one(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(import_module(_COMPILER).utils, name)


def _is_compile_supported(device: str) -> Any:
    return import_module(_UTILITIES).is_compile_supported(device)


def _disable_when_called(function: Any = None, *options: Any, **named: Any) -> Any:
    if not isfunction(function):
        return _disable(function, *options, **named)

    @wraps(function)
    def disabled(*arguments: Any, **keywords: Any) -> Any:
        return _disable(function, *options, **named)(*arguments, **keywords)

    return disabled
