"""Imports of optional parts, with the install command when one is missing."""

import importlib.metadata
import importlib.util
import json
import shlex
import sys

from reflexion_gym.core.errors import MissingExtraError


def require(extra: str, *modules: str) -> None:
    """Raise `MissingExtraError` unless every one of the top-level `modules` is installed."""
    for module in modules:
        if importlib.util.find_spec(module) is None:
            raise MissingExtraError(
                f"This needs the {extra!r} extra ({module} is not installed). Run: {install_command(extra)}"
            )


def install_command(extra: str) -> str:
    """The pip command that adds `extra`, taking the package from wherever this copy came from."""
    try:
        origin = json.loads(importlib.metadata.distribution("reflexion-gym").read_text("direct_url.json") or "{}")
    except importlib.metadata.PackageNotFoundError:
        origin = {}
    words = [f"reflexion-gym[{extra}]"]
    if origin.get("dir_info", {}).get("editable"):
        words = ["-e", f"{origin['url']}[{extra}]"]
    elif "vcs_info" in origin:
        vcs = origin["vcs_info"]
        words[0] += f" @ {vcs['vcs']}+{origin['url']}@{vcs['commit_id']}"
    elif origin:
        words[0] += f" @ {origin['url']}"
    return shlex.join([sys.executable, "-m", "pip", "install", *words])
