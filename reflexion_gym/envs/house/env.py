"""`ReflexionHouseRules-v0`."""

import random
from collections.abc import Iterable
from typing import Any

from reflexion_gym.core.errors import InputError, check_count
from reflexion_gym.envs.base import Outcome, TextEnv
from reflexion_gym.envs.house.checking import reasons_against, record_in
from reflexion_gym.envs.house.parcels import CATALOG, Parcel
from reflexion_gym.envs.house.rules import SLOTS, Rule, example, rules_of
from reflexion_gym.envs.tasks import DataPath


class HouseRulesEnv(TextEnv[Parcel]):
    """Write a one-line record that must obey rules which nobody has stated.

    It is a positive control: it is built so that lessons help, and shows that a loop works, not that a method does.

    Actions:
        The record. A label, quotes or a code fence around it are ignored.

    Observations:
        One sentence about a parcel.

    Reward:
        1.0 if the record holds the parcel's facts and obeys every rule. If not, `info["reason"]` names one broken rule.

    End of episode:
        Terminated by any action.

    Arguments:
        split: `test`, `train` or `practice`. All are generated, and share the house's rules.
        rules: How many rules are hidden, from 1 to 9.
        house: An integer that picks the rules.
    """

    catalog = CATALOG
    scored_by = "the house's rules"
    metadata = {  # noqa: RUF012
        **TextEnv.metadata,
        "defaults": {"agent": "direct", "memory": 4, "inject": ("reflections", "feedback")},
    }
    takes_answer = True
    instructions = (
        "Write the parcel's record on one line, and nothing else. The usual format is:\n"
        "name, item, weight, city, date\n"
        f"For example: {example([])}\n"
        "Hidden house rules change this format. Follow any that you have learnt."
    )

    def __init__(
        self,
        *,
        split: str | None = None,
        data: DataPath | None = None,
        rules: int = 4,
        house: int = 0,
        task_ids: Iterable[str] | None = None,
        max_steps: int = 1,
        render_mode: str | None = None,
    ) -> None:
        check_count("rules", rules)
        check_count("house", house, least=0)
        if rules > len(SLOTS):
            raise InputError(f"A house has at most {len(SLOTS)} rules, not {rules}. Ask for fewer.")
        self.rules, self.house = int(rules), int(house)
        super().__init__(self.catalog.load(split, data), task_ids, max_steps, render_mode)

    @property
    def _hidden(self) -> tuple[Rule, ...]:
        return rules_of(self.house)[: self.rules]

    def content(self, task_id: str) -> object:
        parcel = self.tasks.get(task_id)
        return str(parcel), [(rule.reason(parcel), rule.value(parcel)) for rule in self._hidden]

    def _begin(self, task: Parcel) -> str:
        self._parcel, self._reason = task, ""
        return str(task)

    def _act(self, action: str) -> Outcome:
        record = record_in(action)
        if reasons := reasons_against(record, self._parcel, self._hidden):
            # Tasks differ in which rule they name first, so a learner with few trials a task still meets them all.
            self._reason = random.Random(str(self._parcel)).choice(reasons)
        return Outcome("Record submitted.", True, not reasons, record, unreadable=not any(map(str.isdigit, record)))

    def _details(self) -> dict[str, Any]:
        return {"prompt_style": "rules", "reason": self._reason}
