"""The `edgesv` command. Each part registers its subcommands as entry points, which load only when they are used."""

import logging
import os
import sys
import traceback
from importlib.metadata import entry_points
from typing import Any

import click

from edgesv.errors import EdgeSVError

ERROR_EXIT = 2
INTERRUPTED_EXIT = 130


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(entry_points(group="edgesv.commands").names)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return next((point.load() for point in entry_points(group="edgesv.commands", name=cmd_name)), None)

    def invoke(self, ctx: click.Context) -> Any:
        # Exit code 1 means "rejected", so no failure may end with it, as click's own handling would.
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        except EdgeSVError as error:
            click.echo(f"error: {error}", err=True)
        except OSError as error:
            click.echo(f"error: {f'{error.filename}: ' if error.filename else ''}{error.strerror or error}", err=True)
        except (KeyboardInterrupt, click.Abort):
            ctx.exit(INTERRUPTED_EXIT)
        except (click.ClickException, click.exceptions.Exit):
            raise
        except Exception:
            traceback.print_exc()  # a bug of ours, which its reporter will need
        ctx.exit(ERROR_EXIT)


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="edgesv")
def main() -> None:
    """Streaming speaker verification for small devices.

    \b
    Example:
      edgesv demo
    """
    logging.basicConfig(format="%(message)s")
