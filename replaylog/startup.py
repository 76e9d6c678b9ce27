"""Start Django in one of our own processes, with the schema up to date."""

import os
from pathlib import Path


def start() -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "replaylog.settings"  # Never that of the user's own project.
    import django
    from django.apps import apps

    if not apps.ready:
        django.setup()
    if not _migrated():
        from django.core.management import call_command

        from conversations.locks import exclusive

        with exclusive("migrate"):
            call_command("migrate", verbosity=0, skip_checks=True)


def _migrated() -> bool:
    """Compare file names with what is applied. Django's own check imports every migration, which is slow."""
    from django.apps import apps
    from django.db import connection

    if "django_migrations" not in connection.introspection.table_names():
        return False
    with connection.cursor() as cursor:
        cursor.execute("SELECT app, name FROM django_migrations")
        applied = set(cursor.fetchall())
    return all(
        (app.label, file.stem) in applied
        for app in apps.get_app_configs()
        for file in Path(app.path, "migrations").glob("[0-9]*.py")
    )
