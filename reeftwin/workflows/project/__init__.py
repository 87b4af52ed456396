"""A project: one folder, in which `loop` repeats record, identify, train, fly and gap."""
