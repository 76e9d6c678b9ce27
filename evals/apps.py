from django.apps import AppConfig


class EvalsConfig(AppConfig):
    name = "evals"

    def ready(self) -> None:
        from conversations.scopes import SCOPES
        from evals.references import find_eval

        SCOPES["eval"] = lambda name: find_eval(name).conversations()
