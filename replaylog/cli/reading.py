import sys
from typing import TYPE_CHECKING

import click

from replaylog.cli import options, output
from replaylog.cli.output import styled
from replaylog.core.errors import NotFoundError, ReplaylogError
from replaylog.core.text import counted, one_line, printable

if TYPE_CHECKING:
    from conversations.models import Conversation

ROLE_COLOURS = {"user": "cyan", "assistant": "green", "tool": "magenta"}


@click.command()
@options.as_json
@options.with_database
def evals(as_json: bool) -> None:
    """List evals, newest first."""
    from evals.listing import eval_json
    from evals.models import Eval

    found = Eval.objects.complete()
    if as_json:
        return output.print_json(map(eval_json, found))
    if not found:
        return output.note("There are no evals yet. Run `replaylog import [PATH]`, or try `replaylog demo`.")
    rows = [
        [
            eval.name,
            f"{eval.started_at:%Y-%m-%d %H:%M}",
            *eval.summary["latest"].values(),
            f"{eval.summary['first']['pass']}/{eval.summary['total']}",
            one_line(eval.description, 60) + (eval.incompleteness and f" ({eval.incompleteness})"),
        ]
        for eval in found
    ]
    heads = ["Eval", "Started (UTC)", "Pass", "Fail", "Error", "Unscored", "First attempt", "Description"]
    return output.print_table(heads, rows)


@click.command("list")
@options.eval_id
@click.option("--tag", help="Only those with this tag.")
@click.option("--has-notes", is_flag=True, help="Only those with a note or a tag.")
@click.option("--limit", type=options.COUNT, default=20, show_default=True, help="0 lists all.")
@click.option("--tool", metavar="NAME", default="", help="Only those that called this tool.")
@click.option("--tool-error", is_flag=True, help="Only those with a tool error: with --tool, of that tool.")
@options.as_json
@options.selection
@options.with_database
def list_(
    eval_id: str | None,
    tag: str | None,
    has_notes: bool,
    limit: int,
    tool: str,
    tool_error: bool,
    selection: str | None,
    as_json: bool,
) -> None:
    """List conversations, with how to replay each."""
    from conversations import notes
    from conversations.tools import with_call
    from evals import listing
    from evals.references import find_eval

    chosen = listing.conversations(find_eval(eval_id) if eval_id else None, selection)
    chosen = with_call(chosen, "pk", tool, tool_error)
    if tag or has_notes:
        chosen = chosen.filter(pk__among=notes.noted(tag))
    rows = listing.conversations_json(chosen[: limit or None])
    if as_json:
        return output.print_json(rows)
    shown = 0
    for row in rows:
        shown += 1
        score = "" if row["score"] is None else f", score {row['score']:.3g}"
        click.echo(f"{output.status(row['status'])} {styled(row['label'] or row['ref'], bold=True)}", nl=False)
        click.echo(f"  ({counted(row['turns'], 'turn')}{score})" + "".join(styled(f" #{name}") for name in row["tags"]))
        for line in filter(None, (_preview(row["preview"]), row["reason"] and styled(one_line(row["reason"], 150)))):
            click.echo(f"      {line}")
        click.echo(f"      {output.command('replay', row['ref'])}")
    total = chosen.count() if shown == limit else shown
    if total > shown:
        return output.note(f"Showing {shown:,} of {total:,}. `--limit 0` lists all.")
    return None if shown else output.note("No conversations match.")


def _preview(preview: str) -> str:
    return " → ".join(printable(one_line(side, 72)) for side in preview.split(" → ", 1))


@click.command()
@click.argument("query", nargs=-1, required=True)
@options.eval_id
@click.option(
    "--role", "roles", multiple=True, help="user, assistant, tool, test, note or system. Default: all but system."
)
@click.option("--limit", type=options.COUNT, default=10, show_default=True, help="0 lists all.")
@options.as_json
@options.with_database
def search(query: tuple[str, ...], eval_id: str | None, roles: tuple[str, ...], limit: int, as_json: bool) -> None:
    """Find conversations that hold every word. Double quotes make a phrase: '"like this"'."""
    from conversations.search import search as find
    from evals.listing import hit_json
    from evals.references import find_eval

    matches = find(" ".join(query), roles=roles, within=find_eval(eval_id).conversations() if eval_id else None)
    hits = matches.hits(0, limit or None)
    if not matches.terms:
        output.note("Punctuation is not indexed. Search for a word or a number.")
    if as_json:
        return output.print_json({"total": matches.total, "hits": map(hit_json, hits)})
    for hit in hits:
        conversation = hit.conversation
        place = f"turn {hit.turn}, {hit.role}" if hit.turn else hit.role
        relevance = hit.relevance / (hits[0].relevance or 1)
        click.echo(f"{output.status(conversation.status)} {styled(str(conversation), bold=True)}", nl=False)
        click.echo(f"  ({place}, relevance {min(relevance, 1):.0%})")
        click.echo("      " + "".join(styled(text, reverse=marked or None) for text, marked in hit.snippet))
        click.echo(f"      {click.style(_preview(conversation.preview), dim=True)}")
        click.echo(
            f"      {output.command('replay', conversation.ref, *(['--from-turn', hit.turn] if hit.turn else []))}"
        )
    shown = f"Showing {len(hits)} of " if len(hits) < matches.total else ""
    return output.note(f"{shown}{counted(matches.total, 'matching conversation')}.")


@click.command()
@click.argument("ref", required=False)
@click.option("--eval", "eval_id", metavar="ID", help="With --test, in place of REF.")
@click.option("--test", type=options.COUNT, help="The test's index, from 0.")
@click.option("--prompt", type=options.COUNT, help="The column's index, from 0.")
@click.option("--from-turn", type=int, help="Start at this turn, counted from 1.")
@click.option("--step", is_flag=True, help="One turn at a time: on a terminal, Enter shows the next.")
@click.option("--interactive", is_flag=True, help="Enter shows the next turn, a number jumps to it, and q quits.")
@options.as_json
@options.with_database
def replay(
    ref: str | None,
    eval_id: str | None,
    test: int | None,
    prompt: int | None,
    from_turn: int | None,
    step: bool,
    interactive: bool,
    as_json: bool,
) -> None:
    """Print a conversation. REF is EVAL:TEST[:PROMPT], or a conversation's own id."""
    from evals import listing, references
    from replaylog.core.replay import Mode, turns_shown

    if ref and eval_id is None and test is None and prompt is None:
        conversation = references.find_conversation(ref)
    elif not ref and eval_id and test is not None:
        conversation = references.conversation_of(references.find_result(references.find_eval(eval_id), test, prompt))
    else:
        raise click.UsageError("Give either REF, or --eval and --test.")
    turns = turns_shown(conversation.turns, Mode.FROM_TURN, from_turn)
    if conversation.notice:
        output.note(conversation.explanation)
    if as_json:
        return output.print_json(listing.transcript_json(conversation, turns))
    if not turns:
        about = getattr(conversation, "record", None)
        raise ReplaylogError(f"{conversation.ref} has no turns to replay.\n{about.about if about else ''}".strip())
    if interactive or (step and sys.stdin.isatty() and sys.stdout.isatty()):
        return _step_through(conversation, turns.start)
    return _print_turns(conversation, turns)


def _print_turns(conversation: "Conversation", turns: range) -> None:
    from replaylog.core.replay import message_text

    for message in conversation.read(turns):
        role = message.parsed.role
        head = styled(
            f"[Turn {message.turn}/{conversation.turns}] {role.upper()}:", fg=ROLE_COLOURS.get(role), bold=True
        )
        click.echo(f"{head} {printable(message_text(message.parsed)) or '(empty)'}\n")


def _step_through(conversation: "Conversation", turn: int) -> None:
    from replaylog.core.replay import Mode, turns_shown

    _print_turns(conversation, range(turn, turn + 1))
    while True:
        ended = turn == conversation.turns
        click.echo(f"Enter: {'end' if ended else 'next turn'}, a number: jump, q: quit > ", nl=False, err=True)
        line = sys.stdin.readline()
        answer = line.strip().lower()
        if not (line and sys.stdin.isatty()):
            click.echo(err=True)
        if not line or answer in ("q", "quit") or (ended and not answer):
            return
        try:
            turn = turns_shown(conversation.turns, Mode.STEP, int(answer) if answer else turn + 1)[-1]
        except NotFoundError as error:
            output.note(str(error))
        except ValueError:
            output.note(f"{answer!r} is not a turn's number.")
        else:
            _print_turns(conversation, range(turn, turn + 1))
