"""The statements of the paper as computed checks: hypotheses, left side, right side."""
