"""ROS 1 and ROS 2 bags: a pose or odometry topic, and MAVROS's outputs, battery and parameters."""

import math
from fractions import Fraction
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd

from reeftwin.core.arrays import Floats, Ints
from reeftwin.core.errors import ReeftwinError, blaming
from reeftwin.datasets.importers import rosbag_streams
from reeftwin.datasets.importers.rosbag_clock import common_times
from reeftwin.datasets.importers.rosbag_topics import Bag, Topic, open_bag
from reeftwin.datasets.limits import MAX_ROWS
from reeftwin.datasets.recording import Hints, Recording
from reeftwin.datasets.run import COLUMNS

_STORAGES = {b"#ROSBAG V": ".bag", b"\x89MCAP": ".mcap", b"SQLite format 3\0": ".db3"}
_METADATA = b"rosbag2_bagfile_information:"
_SIGNATURE_BYTES = 16
_TOPICS_SHOWN = 12


def recognises(head: bytes) -> bool:
    """A bag folder's head is that of its `metadata.yaml`."""
    return head.startswith(tuple(_STORAGES)) or _METADATA in head


def read(path: Path, hints: Hints) -> Recording:
    notes: list[str] = []
    with blaming(path):
        with open_bag(*_locate(path)) as bag:
            names = _choose_topics(bag, hints, notes)
            if bag.count(list(names.values())) > MAX_ROWS:
                raise ReeftwinError(f"over the limit of {MAX_ROWS:,} messages; split it")
            by_name = bag.read(list(names.values()), f"Reading {path.name}")
        topics = {kind: by_name[name] for kind, name in names.items()}
        return _to_recording(path, topics, hints, notes)


def _locate(path: Path) -> tuple[Path, str]:
    """The bag and its kind of storage. A `metadata.yaml` stands for its folder."""
    if path.is_dir():
        return path, "dir"
    with path.open("rb") as file:
        head = file.read(_SIGNATURE_BYTES)
    storage = next((kind for start, kind in _STORAGES.items() if head.startswith(start)), None)
    return (path, storage) if storage else (path.parent, "dir")


def _choose_topics(bag: Bag, hints: Hints, notes: list[str]) -> dict[str, str]:
    names = {}
    if poses := bag.topics("pose"):
        names["pose"] = _choose_pose(poses, hints.body)
    for kind in ("pwm", "battery", "parameters"):
        if kind in hints.column_map.ignore:
            continue
        nearest = _nearest(bag.topics(kind), names.get("pwm") or names.get("pose") or hints.body)
        if len(nearest) == 1:
            names[kind] = nearest[0]
        elif nearest and kind == "pwm":
            raise ReeftwinError(
                f"{' and '.join(nearest)} both have thruster outputs, and neither is nearer the "
                "pose's namespace; filter the bag down to one vehicle"
            )
        elif nearest:
            notes.append(f"{' and '.join(nearest)} could each give the {kind}, so none was used.")
    if not names.keys() & {"pose", "pwm"}:
        found = bag.topics()
        shown = ", ".join(found[:_TOPICS_SHOWN]) + (", ..." if len(found) > _TOPICS_SHOWN else "")
        raise ReeftwinError(
            "no topic is a nav_msgs/Odometry, a geometry_msgs pose or a mavros_msgs/RCOut; "
            + (f"it has {shown}" if found else "the bag is empty")
        )
    return names


def _choose_pose(topics: list[str], wanted: str | None) -> str:
    listed = ", ".join(topics)
    if wanted is None:
        if len(topics) > 1:
            raise ReeftwinError(f"it has poses in {listed}; say which is the vehicle with --body")
        return topics[0]
    for topic in topics:
        if topic.lstrip("/") == wanted.lstrip("/"):
            return topic
    raise ReeftwinError(f"no pose topic is named {wanted!r}; with --body, choose from {listed}")


def _nearest(topics: list[str], anchor: str | None) -> list[str]:
    """Those that share most of a namespace with `anchor`, as one vehicle's topics do."""
    namespaces = set(PurePosixPath("/", anchor or "").parents)
    shared = {topic: len(namespaces & set(PurePosixPath("/", topic).parents)) for topic in topics}
    return [topic for topic in topics if shared[topic] == max(shared.values())]


def _to_recording(
    path: Path, topics: dict[str, Topic], hints: Hints, notes: list[str]
) -> Recording:
    column_map = hints.column_map
    parameters = _parameters(topics.pop("parameters")) if "parameters" in topics else {}
    frame = column_map.frame
    values: dict[str, Floats] = {}
    if "pose" in topics:
        values |= rosbag_streams.pose_and_velocity(topics["pose"], column_map, notes)
    if "pwm" in topics:
        frame = rosbag_streams.vehicle_frame(topics["pwm"], parameters, column_map, notes)
        values["pwm"] = rosbag_streams.pwm(topics["pwm"], frame, parameters, column_map, notes)
    if "battery" in topics:
        values["battery"] = rosbag_streams.voltage(topics["battery"])
        if np.isnan(values["battery"]).all():
            notes.append(f"{topics['battery'].name} has no plausible voltage, and was left out.")
            del values["battery"], topics["battery"]

    times = common_times(topics, notes)
    origin = min(int(time.min()) for time in times.values())
    streams = {}
    for stream in list(values):
        kind = "pose" if stream == "velocity" else stream
        streams[stream] = _table(stream, times[kind] - origin, values.pop(stream), topics[kind])
    return Recording(
        path,
        Fraction(origin, 10**9),
        streams,
        frame=frame,
        vehicle_parameters=parameters,
        body=topics["pose"].name if "pose" in topics else None,
        notes=tuple(notes),
    )


def _parameters(topic: Topic) -> dict[str, float]:
    """The last value of each."""
    pairs = zip(topic.labels, topic.values[:, 0].tolist(), strict=True)
    return {name: value for name, value in pairs if math.isfinite(value)}


def _table(stream: str, nanoseconds: Ints, values: Floats, topic: Topic) -> pd.DataFrame:
    rows = np.argsort(nanoseconds, kind="stable")
    if stream != "pose":
        rows = rows[~np.isnan(values[rows, 0])]
    table = pd.DataFrame(values[rows] + 0.0, columns=list(COLUMNS[stream]), copy=False)
    table.insert(0, "time", nanoseconds[rows] / 1e9)
    table["raw_time"] = np.where(topic.stamps != 0, topic.stamps, topic.received)[rows]
    return table
