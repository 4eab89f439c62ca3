"""The parts of scripts/gather."""
