"""`worker`: runs what the schedulers on a shared PostgreSQL have queued."""

import click

from routines.cli.common import get_service
from routines.cli.serve import log_to_stderr, restart


@click.command()
@click.option(
    "--queue",
    "queues",
    multiple=True,
    metavar="NAME",
    help='Take the routines with this `queue`; repeat it for more. Those with none are on "default".',
)
@click.option(
    "--concurrency", type=click.IntRange(1), help="Runs at once. Default: `concurrency` in config.toml."
)
def worker(queues: tuple[str, ...], concurrency: int | None) -> None:
    """Run queued runs from the PostgreSQL that ROUTINES_DATABASE_URL names."""
    from routines.service.base import sounding_the_alarm
    from routines.service.workers import work

    def on_ready(names: list[str]) -> None:
        click.echo(f"Taking runs from: {', '.join(names)}")

    log_to_stderr(service := get_service())
    with service, sounding_the_alarm(service):
        must_restart = work(service, queues, concurrency, on_ready)
    if must_restart:
        restart()
