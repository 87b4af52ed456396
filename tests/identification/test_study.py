"""The choice of a model, and a study that repeats, resumes and opens in the dashboard."""

import json
import threading
import urllib.request
from wsgiref.simple_server import make_server

import numpy as np
import optuna
import optuna_dashboard
import pytest

from reeftwin.core.errors import ReeftwinError
from reeftwin.core.studies import study_file
from reeftwin.identification import identify, study
from tests.identification.support import POSES_ONLY, VEHICLE, noisy
from tests.support import run_of, simulated_log

SHORT = run_of(noisy(simulated_log(VEHICLE, 13, effort=1)))
TRIALS = 16  # Past the opening moves, so that the sampler has its say.


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    out = tmp_path_factory.mktemp("study") / "twin.json"
    return identify(SHORT, out, trials=TRIALS, workers=1).twin, out


def test_the_parts_that_a_vehicle_has_are_chosen_and_the_others_are_not():
    gains = (1, 1, 0.7, 1, 1, 1, 1, 1)
    vehicle = VEHICLE.with_parameters(drag_centre=(0, 0.02, -0.03, 0, 0, 0), motor_gain=gains)
    log = simulated_log(vehicle, 60, effort=1, push=(1.5, -0.8, 0))
    twin = identify(run_of(noisy(log), POSES_ONLY), trials=14).twin

    structure = twin.history.structure
    assert set(structure.terms) == {"munk_moment", "coupled_damping", "separate_gains"}
    assert structure.disturbance == "steady"
    assert any(trial.score is None for trial in twin.history.trials)
    assert twin.parameters["drag_centre"] == pytest.approx(vehicle.record["drag_centre"], abs=0.003)
    found = np.array(twin.parameters["motor_gain"][:4])
    assert found / found[0] == pytest.approx(gains[:4], abs=0.02)
    pull, thrust = twin.history.disturbances["dive"], found[0] * twin.parameters["horizontal_gain"]
    assert np.array([pull["force_x"], pull["force_y"]]) / thrust == pytest.approx(
        [1.5, -0.8], abs=0.15
    )


def test_a_residual_is_learned_where_physics_lacks_the_effect():
    shares = np.zeros((6, 7))
    shares[2, 6] = -0.08  # The horizontal jets suck the hull down.
    vehicle = VEHICLE.with_parameters(thrust_residual=tuple(shares.ravel()))
    twin = identify(run_of(noisy(simulated_log(vehicle, 40, effort=1))), trials=14).twin
    assert "learned_residual" in twin.history.structure.terms
    assert twin.record["thrust_residual"].reshape(6, 7)[2, 6] == pytest.approx(-0.08, abs=0.03)


def test_an_interrupted_study_resumes_to_the_same_twin_with_other_workers(
    finished, tmp_path, monkeypatch
):
    out, real, calls = tmp_path / "twin.json", study.folds_of, []

    def counted(blocks):
        calls.append(blocks)
        if len(calls) in (6, 17):  # In the midst of an opening move, and of a sampled trial.
            raise KeyboardInterrupt
        return real(blocks)

    monkeypatch.setattr(study, "folds_of", counted)
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            identify(SHORT, out, trials=TRIALS, workers=2)
        assert not out.exists()
    assert identify(SHORT, out, trials=TRIALS, workers=3).twin == finished[0]
    assert len(calls) == TRIALS + 2


def test_a_cluster_gives_the_same_twin_though_a_worker_dies(
    finished, cluster, postgres, tmp_path, monkeypatch, capfd
):
    address, real, out = cluster.have(2), optuna.Study.add_trial, tmp_path / "twin.json"

    def adding(study, trial):
        if trial.user_attrs["place"] == 4:  # The rest of that wave is under way.
            cluster.workers[0].kill()
        real(study, trial)

    monkeypatch.setattr(optuna.Study, "add_trial", adding)
    assert (
        identify(SHORT, out, trials=TRIALS, scheduler=address, storage=postgres).twin == finished[0]
    )
    assert cluster.workers[0].poll() is not None
    assert list(tmp_path.iterdir()) == [out]
    assert "w0rd" not in "".join([out.read_text(), *capfd.readouterr()])


def test_other_inputs_start_another_study_in_the_same_file(tmp_path):
    out = tmp_path / "odd ?#% name.json"
    first = identify(SHORT, out, trials=1).twin
    other = identify(SHORT, out, trials=1, start="wu", force=True).twin
    assert other.history.trials != first.history.trials
    assert identify(SHORT, out, trials=1, force=True).twin == first
    assert {path.name for path in tmp_path.iterdir()} == {out.name, study_file(out).name}


def test_a_file_in_the_study_s_place_is_left_alone(tmp_path):
    (tmp_path / "twin.study.db").write_text("precious notes " * 20)
    with pytest.raises(ReeftwinError, match=r"twin\.study\.db: can't be used"):
        identify(SHORT, tmp_path / "twin.json")
    assert (tmp_path / "twin.study.db").read_text() == "precious notes " * 20


def test_the_dashboard_shows_the_study(finished):
    twin, out = finished
    storage = optuna.storages.RDBStorage(f"sqlite:///{study_file(out)}")
    with make_server("127.0.0.1", 0, optuna_dashboard.wsgi(storage)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://127.0.0.1:{server.server_port}/api/studies/1") as answer:
            shown = json.load(answer)
        server.shutdown()
    assert len(shown["trials"]) == TRIALS
    assert shown["best_trials"][0]["values"] == [twin.history.best.score]
