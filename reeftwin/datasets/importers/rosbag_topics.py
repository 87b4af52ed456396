"""A bag's topics as arrays. The optional `rosbags` is imported only once a bag is opened."""

from array import array
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from reeftwin.core.ardusub import MOTORS
from reeftwin.core.arrays import Floats, Ints
from reeftwin.core.errors import ReeftwinError, needing_extra
from reeftwin.core.progress import progress

if TYPE_CHECKING:
    from rosbags.interfaces import Connection

_MESSAGES_BETWEEN_UPDATES = 10_000
_INTEGER_PARAMETER = 2  # rcl_interfaces/ParameterType

# ROS 2 bags before Iron name their types without defining them.
_MAVROS_TYPES = {
    "mavros_msgs/msg/RCOut": "std_msgs/Header header\nuint16[] channels",
    "mavros_msgs/msg/ParamEvent": (
        "std_msgs/Header header\nstring param_id\nrcl_interfaces/ParameterValue value\n"
        "uint16 param_index\nuint16 param_count"
    ),
}


def _pose(position: str, attitude: str, *more: str) -> Callable[[Any], Any]:
    return attrgetter(*_fields(position), *_fields(attitude, "wxyz"), *more)


def _fields(prefix: str, names: str = "xyz") -> list[str]:
    return [f"{prefix}.{name}" for name in names]


def _outputs(message: Any) -> list[int]:
    channels = message.channels[:MOTORS].tolist()
    return channels + [0] * (MOTORS - len(channels))


def _parameter(message: Any) -> tuple[float]:
    value = message.value
    if hasattr(value, "real"):
        return (value.integer or value.real,)
    return (value.integer_value if value.type == _INTEGER_PARAMETER else value.double_value,)


_TWIST = (*_fields("twist.twist.linear"), *_fields("twist.twist.angular"))
_POSE_WITH_COVARIANCE = ("pose.pose.position", "pose.pose.orientation")
# For each type, what it gives and how to take the values from a message.
_TYPES: dict[str, tuple[str, Callable[[Any], Any]]] = {
    "nav_msgs/msg/Odometry": ("pose", _pose(*_POSE_WITH_COVARIANCE, *_TWIST)),
    "geometry_msgs/msg/PoseWithCovarianceStamped": ("pose", _pose(*_POSE_WITH_COVARIANCE)),
    "geometry_msgs/msg/PoseStamped": ("pose", _pose("pose.position", "pose.orientation")),
    "geometry_msgs/msg/Pose": ("pose", _pose("position", "orientation")),
    "geometry_msgs/msg/TransformStamped": (
        "pose",
        _pose("transform.translation", "transform.rotation"),
    ),
    "mavros_msgs/msg/RCOut": ("pwm", _outputs),
    "sensor_msgs/msg/BatteryState": ("battery", lambda message: (message.voltage,)),
    "mavros_msgs/msg/Param": ("parameters", _parameter),
    "mavros_msgs/msg/ParamEvent": ("parameters", _parameter),
}


@dataclass(frozen=True)
class Topic:
    name: str
    received: Ints
    """When the recorder got each message, in ns."""
    stamps: Ints
    """The headers' times in ns, and zero where there are none."""
    values: Floats
    labels: list[str]
    """For parameters, each one's name."""
    frames: tuple[str, str]
    """The first message's `frame_id` and `child_frame_id`."""


@dataclass
class _Collector:
    decode: Callable[[bytes], Any]
    take: Callable[[Any], Any]
    labelled: bool
    received: array[int] = field(default_factory=lambda: array("q"))
    stamps: array[int] = field(default_factory=lambda: array("q"))
    values: array[float] = field(default_factory=lambda: array("d"))
    labels: list[str] = field(default_factory=list)
    first: Any = None

    def add(self, received: int, data: bytes) -> None:
        message = self.decode(data)
        if self.first is None:
            self.first = message
        header = getattr(message, "header", None)
        self.stamps.append(header.stamp.sec * 10**9 + header.stamp.nanosec if header else 0)
        self.received.append(received)
        self.values.extend(self.take(message))
        if self.labelled:
            self.labels.append(message.param_id)

    def topic(self, name: str) -> Topic:
        world = getattr(getattr(self.first, "header", None), "frame_id", "")
        frames = (world, getattr(self.first, "child_frame_id", ""))
        values = np.asarray(self.values).reshape(len(self.received), -1)
        times = np.asarray(self.received), np.asarray(self.stamps)
        return Topic(name, *times, values, self.labels, frames)


class Bag:
    def __init__(self, reader: Any, ros1: bool) -> None:
        self._reader, self._ros1 = reader, ros1
        self._connections: list[Connection] = [c for c in reader.connections if c.msgcount]

    def topics(self, kind: str | None = None) -> list[str]:
        """Those that give a `pose`, `pwm`, `battery` or `parameters`, or all that have messages."""
        return sorted({c.topic for c in self._connections if kind in (None, _kind(c))})

    def count(self, names: list[str]) -> int:
        return sum(connection.msgcount for connection in self._connections_of(names))

    def read(self, names: list[str], title: str) -> dict[str, Topic]:
        connections = self._connections_of(names)
        collectors: dict[str, _Collector] = {}
        for connection in connections:
            kind, take = _TYPES[connection.msgtype]
            collector = _Collector(self._decoder(connection), take, kind == "parameters")
            collectors.setdefault(connection.topic, collector)
        with progress(title, self.count(names)) as advance:
            messages = self._reader.messages(connections)
            for count, (connection, received, data) in enumerate(messages, start=1):
                collectors[connection.topic].add(received, data)
                if count % _MESSAGES_BETWEEN_UPDATES == 0:
                    advance(_MESSAGES_BETWEEN_UPDATES)
        for name, collector in collectors.items():
            if not collector.received:
                raise ReeftwinError(f"the bag is damaged: the messages of {name} are missing")
        return {name: collector.topic(name) for name, collector in collectors.items()}

    def _connections_of(self, names: list[str]) -> list[Connection]:
        return [c for c in self._connections if c.topic in names and _kind(c)]

    def _decoder(self, connection: Connection) -> Callable[[bytes], Any]:
        """Only the types that are read get parsed, so that an odd one elsewhere does no harm."""
        from rosbags.interfaces import MessageDefinitionFormat
        from rosbags.typesys import Stores, get_types_from_msg, get_typestore

        name, definition = connection.msgtype, connection.msgdef
        if definition.format == MessageDefinitionFormat.MSG and definition.data:
            store = get_typestore(Stores.EMPTY)
            store.register(get_types_from_msg(definition.data, name))
        else:
            store = get_typestore(Stores.ROS2_HUMBLE)
            if name in _MAVROS_TYPES:
                store.register(get_types_from_msg(_MAVROS_TYPES[name], name))
        deserialize = store.deserialize_ros1 if self._ros1 else store.deserialize_cdr
        return lambda data: deserialize(data, name)


def _kind(connection: Connection) -> str | None:
    return _TYPES[connection.msgtype][0] if connection.msgtype in _TYPES else None


@contextmanager
def open_bag(path: Path, storage: str) -> Iterator[Bag]:
    """`storage` is `.bag`, `.db3`, `.mcap` or `dir`, whatever the path's own suffix."""
    with needing_extra("ros", "reading a ROS bag"):
        from rosbags import rosbag1, rosbag2
    try:
        ros1 = storage == ".bag"
        reader = rosbag1.Reader(path) if ros1 else rosbag2.Reader.STORAGE_PLUGINS[storage](path)
        reader.open()
        try:
            yield Bag(reader, ros1)
        finally:
            reader.close()
    except ReeftwinError, MemoryError:
        raise
    # Damage surfaces as the errors of SQLite, struct, zstd, lz4 and YAML, which share no base.
    except Exception as error:
        raise ReeftwinError(_explain(error, path, storage)) from None


def _explain(error: Exception, path: Path, storage: str) -> str:
    # rosbags gives SQLite the path as a URI, unescaped.
    if type(error).__name__ == "CantOpenError" and set(str(path)) & set("#?%"):
        return "SQLite can't open a bag with #, ? or % in its path; rename it"
    cause = next(iter(str(error).splitlines()), type(error).__name__).rstrip(".")
    repair = {".bag": "rosbag reindex", ".mcap": "mcap recover"}.get(storage, "ros2 bag reindex")
    return f"the bag is damaged or cut off ({cause}); `{repair}` may repair a copy"
