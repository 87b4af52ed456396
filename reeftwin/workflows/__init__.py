"""What joins several parts."""
