"""From stored trials to scores, costs, tests and the verdict."""
