"""What keeps a vehicle, its tank and the people at it safe."""
