"""The `vdb` command."""

import click

from deficiency import commands
from neural._cli.check import check_installation
from neural._cli.sweep import plot, sweep
from neural._cli.train import evaluate, train
from neural._cli.validate import validate


@click.group(
    commands=[validate, check_installation, train, evaluate, sweep, plot],
    context_settings={"show_default": True},
)
@click.version_option(package_name="deficiency")
def vdb() -> None:
    """Train the variational deficiency bottleneck, and check it against exact answers."""


def main() -> None:
    commands.run(vdb)
