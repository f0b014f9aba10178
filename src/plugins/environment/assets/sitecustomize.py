"""Makes an editable install of the project import the run's frozen copy, and hooks trainers.

stint puts this file's folder on PYTHONPATH, and a copy in each uv or pixi environment that it
builds. It must run on any Python from 3.6 on.
"""

import importlib.machinery
import importlib.util
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

PROJECT = os.environ.get("STINT_PROJECT_DIR", "")
RUN = os.environ.get("STINT_RUN_DIR", "")
BUILT_FROM = os.environ.get("STINT_BUILT_FROM", "")
ORIGINS = [os.path.realpath(folder) for folder in (BUILT_FROM, PROJECT) if folder]
HOOKS = os.path.join(os.environ.get("STINT_PYTHON_HOOK", ""), "stint_trainers.py")
TRAINERS = ("transformers", "lightning", "pytorch_lightning", "megatron", "torchtitan", "ray")


def frozen(path: str) -> str:
    """The frozen twin of a path in the live project. What the run only links to has none."""
    real = os.path.realpath(path)
    origins = [origin for origin in ORIGINS if (real + "/").startswith(origin + "/")]
    if not os.path.isabs(path) or not origins:
        return path
    twin = RUN + real[len(origins[0]) :]
    exists = os.path.exists(twin) or os.path.exists(twin + ".py")
    return twin if exists and os.path.realpath(twin) != real else path


def deleted_path_entries() -> "list[str]":
    """Python drops a .pth line whose folder is gone, but the run may still have that folder."""
    entries = []
    for folder in sys.path:
        if not folder.endswith("-packages") or not os.path.isdir(folder):
            continue
        for name in os.listdir(folder):
            if name.endswith(".pth") and os.access(os.path.join(folder, name), os.R_OK):
                with open(os.path.join(folder, name), "rb") as lines:
                    entries += [os.fsdecode(line.strip()) for line in lines if line[:1] == b"/"]
    return [entry for entry in entries if not os.path.exists(entry) and frozen(entry) != entry]


class FrozenFinder:
    """Redirects what the import hooks of other build tools find."""

    def __init__(self, hooks: "list[Any]") -> None:
        self.hooks = hooks

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "Any":
        for hook in self.hooks:
            spec = hook.find_spec(name, path, target)
            if spec and spec.origin and frozen(spec.origin) != spec.origin:
                return importlib.util.spec_from_file_location(name, frozen(spec.origin))
        return None


def redirect_imports() -> None:
    sys.path[:] = [frozen(entry) for entry in sys.path + deleted_path_entries()]
    for name, module in list(sys.modules.items()):
        if name.startswith("__editable__"):  # setuptools
            mapping = getattr(module, "MAPPING", {})
            mapping.update({key: frozen(path) for key, path in mapping.items()})
            for paths in getattr(module, "NAMESPACES", {}).values():
                paths[:] = map(frozen, paths)
    hooks = [
        hook
        for hook in sys.meta_path
        if "editable" in getattr(hook, "__module__", "")
        and not hook.__module__.startswith("__editable__")
    ]
    if hooks:
        sys.meta_path.insert(0, FrozenFinder(hooks))


def run_hidden_sitecustomize() -> None:
    here = os.path.dirname(__file__)
    others = [entry for entry in sys.path if os.path.abspath(entry) != here]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", others)
    if spec and spec.loader and not (spec.origin or "").endswith("/stint-python/sitecustomize.py"):
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


class TrainerWatcher:
    """Loads the hooks once a program imports a trainer, so that no other starts more slowly."""

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> None:
        if name not in TRAINERS or "stint_trainers" in sys.modules:
            return
        # By its path, since a copy of this file also runs where PYTHONPATH has been replaced.
        spec = importlib.util.spec_from_file_location("stint_trainers", HOOKS)
        if spec and spec.loader and os.path.exists(HOOKS):
            module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(module)
            module.install(os.environ.get("STINT_FRAMEWORK", ""))


if PROJECT and RUN and (BUILT_FROM or "STINT_IN_PLACE" not in os.environ):
    redirect_imports()
if RUN:
    sys.meta_path.insert(0, TrainerWatcher())
if __name__ == "sitecustomize":
    run_hidden_sitecustomize()
