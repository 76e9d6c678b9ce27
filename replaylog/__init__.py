"""Read, search, retry and resume the conversations of multi-turn AI agents."""
