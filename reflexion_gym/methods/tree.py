"""A search tree whose nodes are the actions taken so far."""

import math
from dataclasses import dataclass, field

from reflexion_gym.core.records import Attempt
from reflexion_gym.parsing.actions import without_reasoning


@dataclass(eq=False)
class Node:
    actions: tuple[str, ...] = ()
    parent: "Node | None" = None
    children: dict[object, "Node"] = field(default_factory=dict)
    visits: int = 0
    total: float = 0.0
    expanded: bool = False
    """Next actions have been sampled here. A node that an attempt merely passed through has children too."""
    ended: bool = False

    @property
    def value(self) -> float:
        return self.total / max(self.visits, 1)

    @property
    def is_open(self) -> bool:
        """Something is left to expand, here or below."""
        return not self.ended and (not self.expanded or any(each.is_open for each in self.children.values()))

    def grow(self, attempt: Attempt) -> "Node":
        """The node at the attempt's end. Actions that differ only in their thoughts are one branch."""
        node = self
        for action, observation in attempt.steps:
            branch = without_reasoning([action]) or action, observation
            node = node.children.setdefault(branch, Node((*node.actions, action), node))
        node.ended |= attempt.finished and node is not self
        return node

    def back_up(self, reward: float) -> None:
        node: Node | None = self
        while node:
            node.visits, node.total, node = node.visits + 1, node.total + reward, node.parent

    def select(self, exploration: float) -> "Node":
        """The next to expand, by upper confidence bounds. When nothing is left, the search starts over from here."""
        node = self
        while node.expanded and (open_ones := [each for each in node.children.values() if each.is_open]):
            doubt = math.log(max(node.visits, 1))
            node = max(open_ones, key=lambda each: each.value + exploration * math.sqrt(doubt / max(each.visits, 1)))
        return node
