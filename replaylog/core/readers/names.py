"""The formats, each with the module that reads it. Nothing is imported here, so that `--help` can list them."""

# The first to recognise a file reads it. Those of binary files come first, since the others load it as JSON.
MODULES = {
    "promptfoo-db": "promptfoo_db",
    "inspect": "inspect",
    "replaylog": "replaylog_json",
    "promptfoo": "promptfoo",
    "tau-bench": "tau_bench",
    "tau2-bench": "tau2_bench",
    "sessions": "sessions",
    "sharegpt": "sharegpt",
    "flink": "flink",
    "anthropic": "anthropic",
    "openai-responses": "openai_responses",
    "openai": "openai_chat",
}
FORMATS = tuple(MODULES)
