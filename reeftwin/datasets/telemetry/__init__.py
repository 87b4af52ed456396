"""What the readers of an autopilot's logs share.

A file's bytes become `Fields` for each message (`mavlink_frames`, `dataflash_records`), which get
the vehicle's time (`clock`) and become `Readings` (`mavlink_messages`, `dataflash_messages`), and
then our streams (`streams`). Nothing after the first step knows about files.
"""
