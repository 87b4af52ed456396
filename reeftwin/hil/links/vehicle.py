"""The link to an ArduSub vehicle, over MAVLink."""

import statistics
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, Self

import numpy as np
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from reeftwin.core.ardusub import MOTORS
from reeftwin.core.errors import ReeftwinError
from reeftwin.hil.links.telemetry import Telemetry
from reeftwin.hil.links.transport import open_transport

RATES = {
    "ATTITUDE": 50,
    "SERVO_OUTPUT_RAW": 50,
    "RAW_IMU": 50,
    "RC_CHANNELS": 50,
    "HEARTBEAT": 20,
    "SYS_STATUS": 20,
    "GLOBAL_POSITION_INT": 10,
}
"""Messages a second: what a fit needs, and what shows a fault quickly."""

DEFAULT_SYSTEM_ID = 255

# Anything from the id that the vehicle obeys would keep its failsafes from noticing a lost pilot.
_LISTENER_IDS = (254, 253)
_NEEDED = (
    "FRAME_CONFIG",
    "FS_PILOT_INPUT",
    "FS_PILOT_TIMEOUT",
    *(f"MOT_{motor}_DIRECTION" for motor in range(1, MOTORS + 1)),
)
_OPTIONAL = (
    *("SYSID_MYGCS", "MAV_GCS_SYSID", "FS_LEAK_ENABLE", "INS_GYRO_FILTER", "SIM_SPEEDUP"),
    *(f"RCMAP_{name}" for name in ("PITCH", "ROLL", "THROTTLE", "YAW", "FORWARD", "LATERAL")),
    *(f"SERVO{output}_FUNCTION" for output in range(1, MOTORS + 1)),
)
_PATIENCE = 3.0
_ASK_AGAIN = 0.2
_RATE_WINDOW = 0.5
_FORCE_DISARM = 21196
_UNCHANGED = 2**16 - 1


class VehicleLink:
    """A thread drains the connection, so `telemetry` is always the newest. Use it in a `with`."""

    def __init__(self, url: str, system_id: int = DEFAULT_SYSTEM_ID) -> None:
        self.url = url
        self.system_id = system_id
        """The id that sticks are sent from. Nothing else is."""
        self.telemetry = Telemetry()
        self.inbox: deque[tuple[float, Any]] = deque()
        """The autopilot's messages, each after its time, for the recorder to take."""
        self.listener: Callable[[Any, float], None] | None = None
        """Also gets each, with its time, at once."""
        self.rates: dict[str, float] = {}
        self.other_sticks_time = -np.inf
        """When another station's sticks were last overheard."""
        self._target: tuple[int, int] | None = None
        self._counts: Counter[str] = Counter()
        self._counted_since = -np.inf
        self._round_trips: deque[float] = deque(maxlen=5)
        self._sending = threading.Lock()
        self._closing = threading.Event()

    def __enter__(self) -> Self:
        self._transport = open_transport(self.url)
        listener = next(each for each in _LISTENER_IDS if each != self.system_id)
        component = mavlink.MAV_COMP_ID_ONBOARD_COMPUTER
        self._station = mavlink.MAVLink(self._transport, listener, component)
        self._pilot = mavlink.MAVLink(self._transport, self.system_id, component)
        self._station.robust_parsing = True
        self._reader = threading.Thread(target=self._read, name="vehicle link", daemon=True)
        self._reader.start()
        try:
            self._connect()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._reader.join()
        self._transport.close()

    @property
    def round_trip(self) -> float:
        """To the vehicle and back, in its own seconds."""
        return statistics.median(list(self._round_trips) or [0.0])

    def send_channels(self, channels: Iterable[int]) -> None:
        """All six, always: a released channel would keep its last value."""
        self._send(self._pilot, "rc_channels_override", *self._aim, *channels, *[_UNCHANGED] * 2)

    def arm(self) -> None:
        self._command(mavlink.MAV_CMD_COMPONENT_ARM_DISARM, 1)

    def disarm(self, force: bool = False) -> None:
        self._command(mavlink.MAV_CMD_COMPONENT_ARM_DISARM, 0, _FORCE_DISARM * force)

    def set_output(self, number: int, pulse: int) -> None:
        """It lasts until the next, also when the vehicle is disarmed."""
        self._command(mavlink.MAV_CMD_DO_SET_SERVO, number, pulse)

    def set_parameter(self, name: str, value: float) -> bool:
        """Whether the vehicle confirmed it."""
        setting = (*self._aim, name.encode(), value, mavlink.MAV_PARAM_TYPE_REAL32)
        self.telemetry.parameters.pop(name, None)
        return self._ask_until(
            lambda: self._send(self._station, "param_set", *setting),
            lambda: np.isclose(self.telemetry.parameters.get(name, np.nan), value),
        )

    def maintain(self) -> None:
        """Call often. Measures the delay, and asks again for any rate that has fallen."""
        self._send(self._station, "timesync", 0, time.perf_counter_ns())
        seconds = self.telemetry.time - self._counted_since
        arrivals = self.telemetry.arrivals
        if arrivals and time.perf_counter() - arrivals[-1][0] > _RATE_WINDOW:
            # With every stream turned off, the vehicle's time stands still for us.
            self.rates = dict.fromkeys(RATES, 0.0)
            self._ask_rates(RATES)
        elif seconds >= _RATE_WINDOW:
            counts, self._counts, self._counted_since = self._counts, Counter(), self.telemetry.time
            self.rates = {name: counts[name] / seconds for name in RATES}
            self._ask_rates(name for name, rate in RATES.items() if self.rates[name] < 0.75 * rate)

    @property
    def _aim(self) -> tuple[int, int]:
        assert self._target is not None
        return self._target

    def _connect(self) -> None:
        # A UDP server learns our address only once we have sent to it.
        if not self._ask_until(self.maintain, lambda: self._target is not None):
            raise ReeftwinError(
                f"{self.url}: no ArduSub heartbeat within {_PATIENCE:g} s; check the address, the "
                "tether, and that BlueOS has a MAVLink endpoint for it"
            )
        parameters, telemetry = self.telemetry.parameters, self.telemetry

        def ask() -> None:
            self._ask_rates(RATES)
            for name in {*_NEEDED, *_OPTIONAL} - parameters.keys():
                self._send(self._station, "param_request_read", *self._aim, name.encode(), -1)

        def answered() -> bool:
            return parameters.keys() >= set(_NEEDED) and len(telemetry.arrivals) >= 10

        if not self._ask_until(ask, answered):
            raise ReeftwinError(
                f"{self.url}: the vehicle doesn't answer our requests; the link must go both ways"
            )
        ask()  # An unknown name gets no reply, so the optional ones can't be waited for.

    def _ask_until(self, ask: Callable[[], None], answered: Callable[[], Any]) -> bool:
        for _ in range(round(_PATIENCE / _ASK_AGAIN)):
            ask()
            deadline = time.perf_counter() + _ASK_AGAIN
            while time.perf_counter() < deadline:
                if answered():
                    return True
                time.sleep(0.002)
        return False

    def _ask_rates(self, names: Iterable[str]) -> None:
        for name in names:
            message_id = getattr(mavlink, f"MAVLINK_MSG_ID_{name}")
            self._command(mavlink.MAV_CMD_SET_MESSAGE_INTERVAL, message_id, 1e6 / RATES[name])

    def _command(self, command: int, first: float, second: float = 0) -> None:
        self._send(self._station, "command_long", *self._aim, command, 0, first, second, *[0] * 5)

    def _send(self, sender: Any, name: str, *fields: Any) -> None:
        with self._sending, suppress(OSError):  # A dead link shows as stale telemetry.
            getattr(sender, f"{name}_send")(*fields)

    def _read(self) -> None:
        while not self._closing.is_set():
            try:
                data = self._transport.recv(4096)
            except OSError:  # It may pass: on Windows, one refused datagram raises here.
                self._closing.wait(0.05)
                continue
            if data:
                arrived = time.perf_counter()
                for message in self._station.parse_buffer(data) or ():
                    self._receive(message, arrived)
            else:
                self._transport.select(0.05 if self._transport.fd else 0.001)

    def _receive(self, message: Any, arrived: float) -> None:
        kind, source = message.get_type(), (message.get_srcSystem(), message.get_srcComponent())
        if self._target is None and kind == "HEARTBEAT" and _is_ardusub(message):
            self._target = source
        if source != self._target:
            ours = (self.system_id, self._pilot.srcComponent)
            if kind in ("RC_CHANNELS_OVERRIDE", "MANUAL_CONTROL") and source != ours:
                self.other_sticks_time = self.telemetry.time
        elif kind == "TIMESYNC":
            self._note_round_trip(message)
        else:
            stamp = self.telemetry.take(message, arrived)
            self._counts[kind] += 1
            if kind in RATES and np.isfinite(stamp) and not self.telemetry.rebooted:
                self.inbox.append((stamp, message))
                if listener := self.listener:
                    listener(message, stamp)

    def _note_round_trip(self, reply: Any) -> None:
        """What we heard as we asked was one delay old, and the reply is stamped one delay later."""
        asked, arrivals = reply.ts1 / 1e9, list(self.telemetry.arrivals)
        spread = arrivals and arrivals[0][0] < arrivals[-1][0]  # One read can bring several.
        if reply.tc1 and spread and arrivals[0][0] <= asked <= time.perf_counter():
            self._round_trips.append(reply.tc1 / 1e9 - _heard_at(asked, arrivals))


def _heard_at(moment: float, arrivals: list[tuple[float, float]]) -> float:
    """The vehicle's time, as it was reaching us at a `moment` on our clock."""
    (first, first_time), (last, last_time) = arrivals[0], arrivals[-1]
    if moment <= last:
        return float(np.interp(moment, *np.transpose(arrivals)))
    return last_time + (moment - last) * (last_time - first_time) / (last - first)


def _is_ardusub(heartbeat: Any) -> bool:
    return (heartbeat.type, heartbeat.autopilot) == (
        mavlink.MAV_TYPE_SUBMARINE,
        mavlink.MAV_AUTOPILOT_ARDUPILOTMEGA,
    )
