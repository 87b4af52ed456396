import numpy as np
import pytest

from reeftwin.core.errors import ReeftwinError
from reeftwin.hil.recording import record
from reeftwin.hil.virtual_tank import TankSettings
from reeftwin.hil.virtual_tank.hidden import draw_hidden
from reeftwin.identification import design
from tests.hil.conftest import SEED
from tests.hil.support import excite, listen, times_of


@pytest.fixture(scope="module")
def plan():
    return design(draw_hidden(TankSettings(seed=SEED)).twin, seconds=9)


def test_a_plan_is_flown_along_its_path_from_anywhere(fresh_tank, plan, out):
    tank = fresh_tank(start=(1.2, 0.3, 0.7), heading=2.0)
    ending = excite(tank, out, plan=plan).ending
    assert (ending.reason, ending.planned) == ("the plan was flown", True)
    trace = tank.trace()
    assert not (trace.touching | trace.at_surface).any()
    path = np.array([step.position for step in plan.steps])
    assert np.ptp(path, axis=0).max() > 0.4
    flown = trace[["x", "y", "z"]].to_numpy()
    assert np.linalg.norm(path[:, None] - flown, axis=-1).min(axis=1).max() < 0.2


def test_a_plan_for_another_tank_or_vehicle_arms_nothing(fresh_tank, plan, out):
    tank = fresh_tank()
    elsewhere = tank.tank.model_copy(update={"x": (1.0, 7.0), "tracked": None})
    with pytest.raises(ReeftwinError, match="design it again with --tank"):
        record(tank.vehicle_url, tank.mocap_address, out, excite=True, plan=plan, tank=elsewhere)
    ballasted = plan.twin.model_copy(update={"configuration": "ballast"})
    with pytest.raises(ReeftwinError, match="configuration 'ballast'"):
        excite(tank, out, plan=plan.model_copy(update={"twin": ballasted}))
    with pytest.raises(ReeftwinError, match="only with --excite"):
        listen(tank, out, plan=plan)
    assert not times_of(tank, "armed:")
