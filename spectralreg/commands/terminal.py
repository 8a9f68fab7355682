"""Console output and progress indicators of the commands."""

from collections.abc import Iterable, Iterator, Sized
from contextlib import contextmanager
from time import perf_counter

from rich.console import Console
from tqdm import tqdm


def make_console(*, stderr: bool = False) -> Console:
    """Return a console that does not parse markup in user input, such as a file name."""
    console = Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    if reconfigure := getattr(console.file, "reconfigure", None):
        # A Windows pipe cannot encode Greek letters, and that must not fail a finished run.
        reconfigure(errors="replace")
    if not console.is_terminal:
        console.width = 120
    return console


@contextmanager
def show_progress(description: str) -> Iterator[None]:
    """Show a spinner on stderr while the block runs, then `description` and the elapsed time."""
    console, start_time = make_console(stderr=True), perf_counter()
    with console.status(description.replace("[", "\\[")):
        yield
    console.print(f"{description} ({perf_counter() - start_time:.1f} s)")


def track_batches[Batch: Sized](
    batches: Iterable[Batch], total: int, description: str
) -> Iterator[Batch]:
    """Yield `batches`, and show on stderr how many of `total` items are done."""
    with tqdm(desc=description, total=total, unit="slice", mininterval=1) as progress:
        for batch in batches:
            progress.update(len(batch))
            yield batch
