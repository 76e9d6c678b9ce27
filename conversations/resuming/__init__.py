"""Resume: fork a conversation at a turn, and let a live model go on. Pages, the command and the API all come here."""

from conversations.resuming.answering import Added, go_on
from conversations.resuming.forking import Cut, fork
from conversations.resuming.standing import Standing, branch_of

__all__ = ["Added", "Cut", "Standing", "branch_of", "fork", "go_on"]
