"""The published problem sets, each pinned to a commit and a checksum."""

import json
from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from pathlib import Path

from reflexion_gym.core import cache
from reflexion_gym.core.errors import DownloadError
from reflexion_gym.envs.code.practice import practice_problems
from reflexion_gym.envs.code.problems import Problem, read_problems
from reflexion_gym.envs.code.published import PublishedFile
from reflexion_gym.envs.data.downloads import hub_rows
from reflexion_gym.envs.tasks import Catalog

MULTIPL_E = "nuprl/MultiPL-E", "28441b6024e71d4a1c1c0f6bf171c935cd5a43f2"

_PAPER = "noahshinn/reflexion/218cf0ef1df84b05ce379dd4a8e47f17766733a0/programming_runs"
_GOOGLE = "google-research/google-research/f82046ba5aabbbb427dbfd38a254d26bff08b533/mbpp"

_HUMAN_EVAL = PublishedFile(
    f"{_PAPER}/human-eval/data/HumanEval.jsonl.gz", "b796127e635a67f93fb35c04f4cb03cf06f38c8072ee7cee8833d7bee06979ef"
)
_TYPED = PublishedFile(
    f"{_PAPER}/benchmarks/mbpp-py.jsonl", "b429c4433f38e3689b760c8093f549a995dd1fb2355c63926d5c700a197de057"
)
_FULL = PublishedFile(f"{_GOOGLE}/mbpp.jsonl", "ccf64ceae9c5403bf50a044cb6d505bfd2a2963ee58338ba268fd65beab92a9f")
_SANITIZED = PublishedFile(
    f"{_GOOGLE}/sanitized-mbpp.json", "ca95deaa9a01ef0a6f439f88bcf0dd3db3563d22f22aad6cae04ebb9a8d8c8e9"
)
_HARDEST = PublishedFile(
    f"{_PAPER}/benchmarks/humaneval-rs-hardest50.jsonl",
    "bed5824904cb9a6abafc82c2dd131d94c2b7c0b3e85d674ec39c9da4b63d9d50",
)
_HUMAN_EVAL_RUST = PublishedFile(
    f"{_PAPER}/benchmarks/humaneval-rs.jsonl", "4541d01176d6fd93e74e732c8ba66081f07217da65d047f560759aa34ea47a01"
)
_MBPP_RUST = PublishedFile(
    f"{_PAPER}/benchmarks/mbpp-rs.jsonl", "1d21748c4ba41bea6be6efca1746ed0e93f3fa6b0051a6622322afcde7c156b6"
)
_HUMAN_EVAL_PLUS = PublishedFile(  # v0.1.10
    "evalplus/humanevalplus_release/200defce9e3429d28ca215b6dd061c0f7f31c18b/HumanEvalPlus.jsonl.gz",
    "272720b90ac375502c8ed23cd791c2a93dfb22a911641a494da74a426c09f101",
)
_MBPP_PLUS = PublishedFile(  # v0.2.0
    "evalplus/mbppplus_release/dadf43da556a00f7bacd71cb154f2932757d9144/MbppPlus.jsonl.gz",
    "af43697e8791c4c149bdfd6b489d8b5412507551ac20e28a439f650b8225db63",
)

_read = lru_cache(read_problems)


def _published(language: str, file: PublishedFile) -> Mapping[str, Problem]:
    return _read(language, file.fetch())


def _mbpp_test() -> dict[str, Problem]:
    return {number: problem for number, problem in _published("python", _FULL).items() if 11 <= int(number) <= 510}


def _mbpp_train() -> dict[str, Problem]:
    """Google's training range, less the problems that the other splits evaluate on."""
    evaluated = {*_published("python", _SANITIZED), *(name.split("_")[1] for name in _published("python", _TYPED))}
    return {n: problem for n, problem in _published("python", _FULL).items() if int(n) > 600 and n not in evaluated}


def _multipl_e(config: str) -> Mapping[str, Problem]:
    def fetch(target: Path) -> None:
        rows = list(hub_rows(*MULTIPL_E, f"{config}/test-*.parquet", target.with_name("hub")))
        if not rows:
            raise DownloadError(f"{MULTIPL_E[0]} gave no {config} problems.")
        target.write_text(json.dumps(rows), "utf-8")

    return _read("rust", cache.cached(f"code/v1-{MULTIPL_E[1][:8]}-{config}.json", fetch))


def _catalog(language: str, **splits: PublishedFile | Callable[[], Mapping[str, Problem]]) -> Catalog[Problem]:
    loaders = {
        name: partial(_published, language, each) if isinstance(each, PublishedFile) else each
        for name, each in splits.items()
    }
    return Catalog({**loaders, "practice": partial(practice_problems, language)}, partial(read_problems, language))


HUMAN_EVAL = _catalog("python", test=_HUMAN_EVAL, plus=_HUMAN_EVAL_PLUS)
MBPP = _catalog("python", typed=_TYPED, sanitized=_SANITIZED, test=_mbpp_test, train=_mbpp_train, plus=_MBPP_PLUS)
HUMAN_EVAL_RUST = _catalog(
    "rust", hardest50=_HARDEST, test=_HUMAN_EVAL_RUST, multipl_e=partial(_multipl_e, "humaneval-rs")
)
MBPP_RUST = _catalog("rust", test=_MBPP_RUST, multipl_e=partial(_multipl_e, "mbpp-rs"))
