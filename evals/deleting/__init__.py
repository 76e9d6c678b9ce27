"""Delete evals and conversations, so that no text of theirs stays behind.

`choosing` says what would go. `hiding` takes it out of sight in one transaction, which leaves it just as an unfinished
import is. `erasing` then removes it bit by bit, and any later start can finish that.
"""
