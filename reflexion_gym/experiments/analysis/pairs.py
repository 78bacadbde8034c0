"""Which arms are compared with which."""

from reflexion_gym.experiments.analysis.results import Results

PAPER_ARMS = ("retry", "reflexion", "last-attempt", "last-attempt+reflexion", "no-tests", "replan", "recall")
"""Reflexion, its ablations and its variants."""


def pairs_of(results: Results) -> list[tuple[str, str]]:
    """Each arm with a baseline. An arm's main baseline comes first."""
    settings = results.settings
    retry, last_attempt, reflexion, placebo = map(
        settings.arm_that_plays, ("retry", "last-attempt", "reflexion", "placebo")
    )
    tested = [arm for arm in settings.arms if arm != retry]
    papers = [arm for arm in tested if settings.arms[arm].method in PAPER_ARMS]
    first, *rest = settings.arms
    pairs = [(arm, retry or first) for arm in tested if retry or arm not in papers]
    pairs += [(arm, last_attempt) for arm in papers if last_attempt]
    pairs += [(arm, reflexion) for arm in papers if reflexion and settings.arms[arm].method in ("replan", "recall")]
    pairs += [(arm, placebo) for arm in tested if placebo and results.conduct[arm].notes]
    playbooks = {arm: settings.playbooks[arm]["learner"] for arm in tested if arm in settings.playbooks}
    guide = next((arm for arm in playbooks if playbooks[arm] == "guide"), None)
    pairs += [(arm, guide) for arm in playbooks if guide and playbooks[arm] != "guide"]
    pairs = [(arm, base) for arm, base in pairs if arm != base]
    if rest and first not in (retry, *papers) and not any(first in pair for pair in pairs):
        pairs.append((first, rest[0]))
    pairs = [pair for place, pair in enumerate(pairs) if {*pair} not in map(set, pairs[:place])]
    if settings.trials > 1:
        return pairs
    # With one trial, an arm that only plays the shared trial 1 is the same as any other that does.
    distinct: dict[tuple[str, str | None], tuple[str, str]] = {}
    for arm, base in pairs:
        if results.conduct[arm].differs_at_once or arm in playbooks:
            distinct.setdefault((arm, base if results.conduct[base].differs_at_once else None), (arm, base))
    return list(distinct.values())
