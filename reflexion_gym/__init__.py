"""Reflexion for any LLM agent. Importing this package registers its Gymnasium envs.

The names in `__all__` are the public interface. Everything else may change.
"""

import lazy_loader

from reflexion_gym import envs  # noqa: F401

# Each name in `__init__.pyi` is imported on its first use, so that people who only want an env do not wait.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
