"""An Optuna study in a folder, which survives a kill and which processes can share.

A process holds a file lock for each trial that it runs, and the system frees it if the process
dies. That tells a running trial from an abandoned one.
docs/reference/formats.md describes the format.
"""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import filelock
import numpy as np
import optuna
from optuna.distributions import BaseDistribution
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.trial import FrozenTrial, TrialState

from disen_dgl.errors import InputError
from disen_dgl.io.files import parsing
from disen_dgl.io.formats import StoredFormat
from disen_dgl.io.writing import check_destination, replacing
from disen_dgl.training.jobs import changed_part, migrated_job
from disen_dgl.training.renames import migrated_settings
from disen_dgl.training.settings.groups import Settings

FORMAT = StoredFormat("study", 3)
_ABOUT, _JOURNAL, _LOCKS = "study.json", "journal.log", "locks"
_RANDOM_TRIALS = 8
_TRIALS_BEFORE_PRUNING = 4


class Study:
    def __init__(self, folder: Path, identity: dict[str, Any], first_pruned_epoch: int) -> None:
        self._folder, self._seed = folder, identity["seed"]
        if folder.is_file():
            raise InputError(f"{folder} is a file, but a study is a folder. Choose another name.")
        if not folder.exists():
            check_destination(folder, overwrite=True)  # another process may make it meanwhile
        elif (names := {path.name for path in folder.iterdir()}) and not names & {_ABOUT, _LOCKS}:
            raise InputError(f"{folder} is neither empty nor a study. Choose another --study.")
        (folder / _LOCKS).mkdir(parents=True, exist_ok=True)
        with self._lock("turn"), parsing(folder):
            self._claim(identity)
            lock: Any = self._lock("journal")  # Optuna's own outlives a killed process
            with lock:
                _drop_torn_records(folder / _JOURNAL)
            self._study = optuna.create_study(
                storage=JournalStorage(JournalFileBackend(str(folder / _JOURNAL), lock)),
                study_name="disen_dgl",
                direction="maximize",
                pruner=optuna.pruners.MedianPruner(_TRIALS_BEFORE_PRUNING, first_pruned_epoch),
                load_if_exists=True,
            )

    def work(
        self,
        wanted: int,
        space: Mapping[str, BaseDistribution],
        run: Callable[[optuna.Trial, int], float],
    ) -> Iterator[tuple[int, FrozenTrial]]:
        """Run trials, each with its number, until all processes together have begun enough."""
        while True:
            with self._lock("turn"):
                number = self._next_number(wanted)
                if number is None:
                    return
                # Seeded for each trial, so that a resumed study goes on as an unbroken one.
                self._study.sampler = optuna.samplers.TPESampler(
                    n_startup_trials=_RANDOM_TRIALS,
                    seed=int(np.random.default_rng([self._seed, number]).integers(2**32)),
                )
                trial = self._study.ask(dict(space))
                running = self._lock(number).acquire()
                trial.set_user_attr("number", number)
            with running:
                try:
                    outcome: dict[str, Any] = {"values": run(trial, number)}
                except optuna.TrialPruned:
                    outcome = {"state": TrialState.PRUNED}
                except OSError:  # a full disk says nothing of the settings, so they run again
                    raise
                except Exception as error:  # whatever these settings led to, others may work
                    trial.set_user_attr("error", str(error) or type(error).__name__)
                    outcome = {"state": TrialState.FAIL}
                with self._lock("turn"):
                    ended = self._study.tell(trial, **outcome)
            yield number, ended

    def ended(self) -> dict[int, FrozenTrial]:
        """Return the trials by number, after waiting for those of other processes."""
        for number in self._numbered(TrialState.RUNNING):
            with self._lock(number):
                pass
        return self._numbered(TrialState.COMPLETE, TrialState.PRUNED, TrialState.FAIL)

    def rerun(
        self, candidates: Sequence[Settings], number: int, work: Callable[[], float | None]
    ) -> float | None:
        """Return a finalist's score on a fresh seed, which is kept for others and for later."""
        with self._lock("rerun"):
            scores: dict[str, float | None] = self._study.user_attrs
            for key, score in scores.items():
                values, _, own_number = key.rpartition(" ")
                own = [Settings(**migrated_settings(json.loads(x))) for x in values.splitlines()]
                if (own, int(own_number)) == (list(candidates), number):
                    return score
            score = work()
            values = "\n".join(json.dumps(asdict(each)) for each in candidates)
            self._study.set_user_attr(f"{values} {number}", score)
            return score

    def _next_number(self, wanted: int) -> int | None:
        taken = set(self._numbered(TrialState.COMPLETE, TrialState.PRUNED, TrialState.FAIL))
        for number, trial in self._numbered(TrialState.RUNNING).items():
            try:
                with self._lock(number).acquire(timeout=0):
                    self._study.tell(trial.number, state=TrialState.FAIL)
            except filelock.Timeout:
                taken.add(number)
        return next((number for number in range(wanted) if number not in taken), None)

    def _numbered(self, *states: TrialState) -> dict[int, FrozenTrial]:
        """Return trials by number, except abandoned ones, which have failed without an error."""
        return {
            each.user_attrs["number"]: each
            for each in self._study.get_trials(deepcopy=False, states=states)
            if "number" in each.user_attrs
            and (each.state != TrialState.FAIL or "error" in each.user_attrs)
        }

    def _lock(self, name: object) -> filelock.BaseFileLock:
        return filelock.FileLock(self._folder / _LOCKS / str(name))

    def _claim(self, identity: dict[str, Any]) -> None:
        path = self._folder / _ABOUT
        if not path.exists():
            with replacing(path) as file:
                about = {"format": FORMAT.newest, "job": identity}
                file.write(json.dumps(about, indent=1).encode() + b"\n")
        about = json.loads(path.read_text(encoding="utf-8-sig"))
        FORMAT.check(about["format"], self._folder)
        if change := changed_part(migrated_job(about["job"]), identity):
            raise InputError(
                f"{self._folder} is a study with {change}. Repeat that command, or choose "
                "another --study."
            )


def _drop_torn_records(journal: Path) -> None:
    """Remove what a full disk left of a record. Optuna would write the next one onto it."""
    lines = journal.read_bytes().splitlines(keepends=True) if journal.exists() else []
    if len(whole := list(filter(_is_record, lines))) < len(lines):
        with replacing(journal) as file:
            file.writelines(whole)


def _is_record(line: bytes) -> bool:
    with suppress(ValueError):
        return "op_code" in json.loads(line) and line.endswith(b"\n")
    return False


def stored_job(folder: Path) -> dict[str, Any] | None:
    """Return the job that a study is of, if there is one that can be read."""
    with suppress(InputError), parsing(folder):
        return migrated_job(json.loads((folder / _ABOUT).read_text(encoding="utf-8-sig"))["job"])
    return None


@contextmanager
def quiet_optuna() -> Iterator[None]:
    before = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(before)
