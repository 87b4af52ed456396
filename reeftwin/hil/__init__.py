"""Hardware in the loop: recording and flying over MAVLink and QTM."""
