"""What the pixels say besides the skeleton: loads, stations, hand motion and appearance."""
