"""Progress bars, which count the rows of the user's table."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

Report = Callable[..., None]  # It takes the number of rows that are done, and perhaps the fit's stage.


def ignore_progress(done: int, stage: str = "") -> None:
    pass


@contextmanager
def progress_bar(
    is_shown: bool | int, title: str, n_rows: int | None = None, n_visits: int = 0
) -> Iterator[Report]:
    """If folds or trees each take rows again, `n_visits` is how many will be reported in all."""
    if not is_shown:
        yield ignore_progress
        return
    from tqdm.auto import tqdm

    with tqdm(total=n_rows, desc=title, unit=" rows", unit_scale=True) as bar:

        def report(done: int, stage: str = "") -> None:
            if n_rows is not None:  # A divided row reaches several leaves.
                done = min(int(done) * n_rows // (n_visits or n_rows), n_rows)
            with bar.get_lock():
                bar.update(max(0, done - bar.n))
                bar.set_postfix_str(stage, refresh=bool(stage))

        yield report
