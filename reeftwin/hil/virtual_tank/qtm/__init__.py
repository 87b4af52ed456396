"""An emulation of Qualisys Track Manager's real-time server."""
