"""The connections to a vehicle and to a source of positions."""
