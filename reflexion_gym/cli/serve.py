"""The `serve` command."""

import contextlib
from typing import Any

from reflexion_gym.cli.options import Commands, add_env
from reflexion_gym.core import extras
from reflexion_gym.core.errors import InputError, check_count
from reflexion_gym.core.terminal import say


def register(commands: Commands) -> None:
    parser = commands.add_parser("serve", help="serve an env to trainers, over OpenEnv's protocol")
    add_env(parser)
    add = parser.add_argument
    add("--host", default="127.0.0.1", help="the address to listen on (default: this machine alone)")
    add("--port", type=int, default=8000, help="default: 8000; 0 picks a free one")
    add("--sessions", type=int, default=64, metavar="N", help="the most clients at once (default: 64)")
    add("--idle-timeout", type=float, default=600, metavar="SECONDS", help="ends a silent session (default: 600)")
    parser.set_defaults(run=_serve)


def _serve(host: str, port: int, sessions: int, idle_timeout: float, **source: Any) -> None:
    check_count("--sessions", sessions)
    if not idle_timeout > 0:
        raise InputError(f"--idle-timeout must be a positive number of seconds, not {idle_timeout}.")
    extras.require("openenv", "openenv")
    from reflexion_gym.integrations.openenv import serve
    from reflexion_gym.integrations.rollout import env_maker

    make_env = env_maker(**source)
    if host not in ("127.0.0.1", "localhost", "::1"):
        say("there is no login, so whoever can reach this address can play, and in a code env run sandboxed code.")
    with contextlib.suppress(KeyboardInterrupt):
        serve(make_env, host, port, sessions, idle_timeout)
