"""The promptfoo plug-in: the small file that users get, and what `replaylog pipe` does on its behalf."""
