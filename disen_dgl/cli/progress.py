"""Training progress, on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rich.console import Console

from disen_dgl.cli.options import Notes, say

if TYPE_CHECKING:
    from disen_dgl.training.loop import Epoch

_EPOCHS_A_LINE = 50
_LONG_EPOCH_SECONDS = 5


@contextmanager
def epoch_progress(
    first_seed: int, runs: int, in_logs: bool = True, also: Callable[["Epoch"], None] | None = None
) -> Iterator[Callable[["Epoch"], None]]:
    """Show one live line on a terminal. In a log, print a plain line now and then.

    ``also`` is given each epoch, too.
    """
    console = Console(stderr=True, quiet=Notes.quiet)

    def show(epoch: "Epoch") -> None:
        if also:
            also(epoch)
        line = (
            f"run {epoch.seed - first_seed + 1}/{runs}, epoch {epoch.number}: "
            f"loss {epoch.train_loss:.4f}, validation {epoch.valid_score:.4f}"
        )
        slow = epoch.seconds > _LONG_EPOCH_SECONDS
        if console.is_terminal:
            status.update(line)
        elif slow or (in_logs and (epoch.number == 1 or epoch.number % _EPOCHS_A_LINE == 0)):
            say([line])

    with console.status("Starting. The first use of a kernel compiles it.") as status:
        yield show
