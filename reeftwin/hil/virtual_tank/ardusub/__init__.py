"""An emulation of ArduSub 4.5 on a vehicle with no RC receiver and no position source."""
