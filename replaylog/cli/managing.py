import click

from replaylog.cli import options


@click.command(context_settings={"ignore_unknown_options": True, "allow_interspersed_args": False})
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
@options.with_database
def manage(arguments: tuple[str, ...]) -> None:
    """Run one of Django's commands, such as createsuperuser, changepassword or check --deploy."""
    from django.core.management import execute_from_command_line

    execute_from_command_line(["replaylog manage", *arguments])
