"""Kills, outages, long runs and damaged input

Real processes on loopback follow scripted workers, unless said. Kills are SIGKILL, at seeded random
moments. A kill does not empty the disk's cache as a power cut would; against that, each commit
waits for `fsync`.
"""

SECTIONS = ("kills", "outages", "fleet", "memory", "fuzzing")
