"""Bags written by `rosbags` itself, without any of the code that reads them back."""

import sqlite3
from contextlib import closing
from functools import cache

import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

ODOMETRY, POSE = "nav_msgs/msg/Odometry", "geometry_msgs/msg/PoseStamped"
OUTPUTS, BATTERY = "mavros_msgs/msg/RCOut", "sensor_msgs/msg/BatteryState"
HEADER = "std_msgs/Header header\n"
COUNTS = "\nuint16 param_index\nuint16 param_count"


@cache
def typestore(ros1):
    store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_JAZZY)
    definitions = {OUTPUTS: HEADER + "uint16[] channels"}
    value = "mavros_msgs/ParamValue" if ros1 else "rcl_interfaces/ParameterValue"
    if ros1:
        definitions["mavros_msgs/msg/ParamValue"] = "int64 integer\nfloat64 real"
    definitions[parameter_type(ros1)] = f"{HEADER}string param_id\n{value} value{COUNTS}"
    for name, text in definitions.items():
        store.register(get_types_from_msg(text, name))
    return store


def parameter_type(ros1):
    return "mavros_msgs/msg/Param" if ros1 else "mavros_msgs/msg/ParamEvent"


def build(store, name, fields):
    """A message from nested dictionaries, with zeros for whatever they leave out."""
    values = {}
    for field, (node, detail) in store.fielddefs[name][1]:
        given = fields.get(field)
        if node.name == "NAME":
            values[field] = build(store, detail, given or {})
        elif node.name == "BASE":
            values[field] = given or ("" if detail[0] == "string" else 0)
        elif (kind := detail[0][1][0]) == "string":
            values[field] = []
        else:
            kind = "uint8" if kind == "byte" else kind
            values[field] = np.array([0] * detail[1] if given is None else given, dtype=kind)
    return store.types[name](**values)


def header(stamp, frame="map"):
    seconds, nanoseconds = divmod(int(stamp), 10**9)
    return {"stamp": {"sec": seconds, "nanosec": nanoseconds}, "frame_id": frame}


def vector(values, names="xyz"):
    return dict(zip(names, map(float, values), strict=True))


def write_bag(path, messages, storage="sqlite3", compressed=False):
    """`messages` are (topic, type, receive time in ns, fields). Returns the path to import.

    `storage` is `ros1`, `sqlite3`, `mcap`, or `humble` for SQLite with no message definitions.
    """
    ros1 = storage == "ros1"
    store = typestore(ros1)
    if ros1:
        writer = rosbag1.Writer(path)
        if compressed:
            writer.set_compression(writer.CompressionFormat.LZ4)
    else:
        plugin = rosbag2.StoragePlugin["MCAP" if storage == "mcap" else "SQLITE3"]
        writer = rosbag2.Writer(path, version=8, storage_plugin=plugin)
        if compressed:
            writer.set_compression(rosbag2.CompressionMode.FILE, rosbag2.CompressionFormat.ZSTD)
    serialize = store.serialize_ros1 if ros1 else store.serialize_cdr
    connections = {}
    with writer:
        for topic, name, received, fields in sorted(messages, key=lambda message: message[2]):
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, name, typestore=store)
            data = serialize(build(store, name, fields), name)
            writer.write(connections[topic], int(received), data)
    if storage == "humble":
        with closing(sqlite3.connect(next(path.glob("*.db3")))) as database:
            database.executescript(
                "DROP TABLE message_definitions; UPDATE schema SET schema_version = 3;"
                "ALTER TABLE topics DROP COLUMN type_description_hash;"
            )
    return path
