"""The formats, each with the module that reads it. Nothing is imported here, so that `--help` can list them."""

# The first to recognise a file reads it. Those of binary files come first, since the others load it as JSON.
MODULES = {
    "promptfoo-db": "promptfoo_db",
    "promptfoo": "promptfoo",
}
FORMATS = tuple(MODULES)
