"""Jobs on a real scheduler's workers, and studies in a real PostgreSQL."""

import os
import time
import traceback

import pytest

from reeftwin.core import cluster as cluster_module
from reeftwin.core.cluster import mapping_on
from reeftwin.core.errors import ReeftwinError
from reeftwin.core.studies import Search, opened_study, run_trials, storage_for
from reeftwin.core.workers import core_count
from tests.servers import PASSWORD, free_port


def bowl():
    def objective(trial, known, place):
        trial.set_user_attr("knew", len(known))
        return (trial.suggest_float("x", -5, 5) - 1) ** 2

    def opening(known, place):
        return None if place else {"x": 4.0}

    return Search(objective, opening, (4,), seed=3)


def tried(storage, name, trials, run=map):
    with opened_study(storage, name, "minimize") as study:
        done = run_trials(study, bowl(), trials, run, lambda *_, **__: None)
    return [(each.params["x"], each.value, each.user_attrs["knew"]) for each in done]


def test_jobs_come_back_in_order_from_both_workers_with_a_core_each(cluster):
    def job(number):
        time.sleep(0.3)
        return number, os.getpid(), core_count()

    with mapping_on(cluster.have(2)) as run:
        numbers, processes, cores = zip(*run(job, range(8)), strict=True)
    assert numbers == tuple(range(8))
    assert set(processes) == {worker.pid for worker in cluster.workers}
    assert set(cores) == {1}


def test_a_jobs_own_error_is_passed_on(cluster):
    def job(_):
        raise ReeftwinError("the tank has no room")

    with mapping_on(cluster.have(1)) as run, pytest.raises(ReeftwinError, match="no room"):
        list(run(job, [0]))


def test_a_worker_with_other_code_is_refused(cluster, monkeypatch):
    monkeypatch.setattr(cluster_module, "_code_digest", lambda: "edited")
    with mapping_on(cluster.have(1)) as run, pytest.raises(ReeftwinError, match="another reeftwin"):
        list(run(abs, [0]))


def test_a_scheduler_that_isnt_there_is_named(monkeypatch):
    monkeypatch.setattr(cluster_module, "_CONNECTING_SECONDS", 0.3)
    address = f"tcp://127.0.0.1:{free_port()}"
    with pytest.raises(ReeftwinError, match=f"{address}: no Dask scheduler"), mapping_on(address):
        pass


def test_a_study_is_the_same_in_memory_and_when_resumed_on_workers_in_postgres(cluster, postgres):
    plain, storage = tried(None, "bowl", 22), storage_for(postgres, None)
    assert plain[0] == (4.0, 9.0, 0)
    assert [knew for *_, knew in plain] == [place // 4 * 4 for place in range(22)]
    assert tried(storage, "bowl", 6) == plain[:6]
    with mapping_on(cluster.have(2)) as run:
        assert tried(storage, "bowl", 22, run) == plain
    assert tried(storage, "bowl", 22, run=lambda job, places: map(pytest.fail, places)) == plain


@pytest.mark.parametrize(
    "spoil",
    [
        lambda url: url.replace("lab:", "nobody:"),
        lambda url: url.replace("/postgres", "/absent").replace(":/absent", ":/postgres"),
        lambda url: url.replace("%40", "@"),
        lambda url: url.replace("postgresql://", ""),
        lambda url: url.replace("postgresql", "mysql"),
        lambda url: f"{url.rpartition(':')[0]}:{free_port()}/postgres",
        lambda url: f"{url}?colour=red",
    ],
)
def test_no_failure_shows_the_password(postgres, spoil, caplog, capfd):
    with pytest.raises(ReeftwinError) as failure:
        tried(storage_for(spoil(postgres), None), "bowl", 1)
    shown = "".join([*traceback.format_exception(failure.value), caplog.text, *capfd.readouterr()])
    assert not any(part in shown for part in PASSWORD.replace("/", "@").split("@") if len(part) > 1)


def test_a_databases_url_given_as_the_scheduler_is_not_shown():
    with pytest.raises(ReeftwinError) as failure, mapping_on("postgresql://lab:w0rd@127.0.0.1/x"):
        pass
    assert "w0rd" not in str(failure.value)
