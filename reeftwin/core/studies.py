"""Optuna studies whose result depends on neither the number of workers nor an interruption.

Trials run in waves of fixed sizes. Each knows only the waves before its own, and has a sampler that
is seeded by its place. It runs on a copy of the study, so only this process uses the storage.
"""

import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
import optuna
import sqlalchemy
from optuna.trial import FrozenTrial

from reeftwin.core.cluster import Map
from reeftwin.core.errors import ReeftwinError, needing_extra
from reeftwin.core.files import PathLike
from reeftwin.core.progress import Advance

type Storage = sqlalchemy.URL | None
"""None is the memory."""

_FAILURES = (sqlalchemy.exc.SQLAlchemyError, optuna.exceptions.StorageInternalError)
_URL_FORM = (
    "give the storage as postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with any @ in the "
    "password as %40"
)


@dataclass(frozen=True)
class Search:
    """Each function is given the finished trials of the earlier waves."""

    objective: Callable[[optuna.Trial, list[FrozenTrial], int], float]
    """The score of the trial at this place. It may raise `optuna.TrialPruned`."""
    opening: Callable[[list[FrozenTrial], int], dict[str, Any] | None]
    """The parameters that the trial at this place must have, if any."""
    waves: tuple[int, ...]
    """Their sizes. The last is repeated."""
    seed: int


def storage_for(url: str | None, result: PathLike | None) -> Storage:
    """The PostgreSQL database at `url`, or else the SQLite file beside `result`."""
    if url is None:
        if result is None:
            return None
        return sqlalchemy.URL.create("sqlite", database=str(study_file(result)))
    try:
        parsed = sqlalchemy.make_url(url)
    except sqlalchemy.exc.ArgumentError, ValueError:
        raise ReeftwinError(_URL_FORM) from None
    # With a second @, part of a password would be taken for the host, and shown.
    if url.count("@") > 1 or parsed.get_backend_name() not in ("postgresql", "postgres"):
        raise ReeftwinError(_URL_FORM)
    with needing_extra("cluster", "--storage"):
        import psycopg  # noqa: F401
    query = {"connect_timeout": "10", **parsed.query}
    return parsed.set(drivername="postgresql+psycopg", query=query)


def study_file(result: PathLike) -> Path:
    """Where the study behind a result is kept, unless it is in PostgreSQL."""
    return Path(result).with_suffix(".study.db")


@contextmanager
def opened_study(
    storage: Storage, name: str, direction: Literal["minimize", "maximize"]
) -> Iterator[optuna.Study]:
    """The study `name`, which is made if need be."""
    with opened_storage(storage) as database:
        yield optuna.create_study(
            storage=database, study_name=name, direction=direction, load_if_exists=True
        )


@contextmanager
def opened_storage(storage: Storage) -> Iterator[optuna.storages.RDBStorage | None]:
    database = None
    with _quietly():
        try:
            yield (database := None if storage is None else _connected(storage))
        except _FAILURES as error:
            raise _blaming(storage, error) from None
        finally:
            if database is not None:
                database.remove_session()
                database.engine.dispose()


def run_trials(
    study: optuna.Study, search: Search, trials: int, run: Map, advance: Advance
) -> list[FrozenTrial]:
    """The study's first `trials` trials. Those that it lacks are run."""
    done: list[FrozenTrial] = []
    for size in itertools.chain(search.waves, itertools.repeat(search.waves[-1])):
        places = range(len(done), min(len(done) + size, trials))
        if not places:
            break
        missing = sorted(set(places) - _by_place(study).keys())
        advance(len(places) - len(missing))
        for trial in run(partial(_attempt, search, study.direction, done), missing):
            study.add_trial(trial)
            advance(status=f"trial {trial.user_attrs['place'] + 1} of {trials}")
        done = [*done, *map(_by_place(study).__getitem__, places)]
    return done


def _by_place(study: optuna.Study) -> dict[int, FrozenTrial]:
    """Two people who run one study at once may both add a trial."""
    return {trial.user_attrs.get("place", -1): trial for trial in reversed(study.get_trials())}


def _attempt(search: Search, direction: Any, known: list[FrozenTrial], place: int) -> FrozenTrial:
    seed = int(np.random.default_rng([search.seed, place]).integers(2**32))
    with _quietly():
        copy = optuna.create_study(
            direction=direction, sampler=optuna.samplers.TPESampler(seed=seed)
        )
        copy.add_trials(known)
        copy.enqueue_trial(search.opening(known, place) or {}, user_attrs={"place": place})
        copy.optimize(lambda trial: search.objective(trial, known, place), n_trials=1)
    return copy.trials[-1]


def _connected(storage: sqlalchemy.URL) -> optuna.storages.RDBStorage:
    if storage.drivername == "sqlite":
        Path(storage.database or "").parent.mkdir(parents=True, exist_ok=True)
    try:
        # A connection may be dropped during a long trial.
        return optuna.storages.RDBStorage(
            storage.render_as_string(hide_password=False), engine_kwargs={"pool_pre_ping": True}
        )
    except RuntimeError as error:  # Its tables are another Optuna's.
        raise _blaming(storage, error) from None


def _blaming(storage: Storage, error: BaseException) -> ReeftwinError:
    assert storage is not None
    if storage.drivername == "sqlite":
        return ReeftwinError(f"{storage.database}: can't be used for the study; move it away")
    while error.__cause__:
        error = error.__cause__
    cause = str(error).strip().partition("\n")[0]
    for secret in filter(None, (storage.password, storage.query.get("password"))):
        cause = cause.replace(str(secret), "***")
    return ReeftwinError(f"the study's database can't be used: {cause}")


@contextmanager
def _quietly() -> Iterator[None]:
    users_level = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(users_level)
