"""The manual's example: bursts of packets, a second apart, into 5/s with a burst of 10."""
INCOMING = [10, 5, 20, 3, 15, 8, 25, 12]
DROPPED = [0, 0, 15, 0, 8, 3, 20, 7]
# Later bursts come half a packet's time after the second, so that jitter cannot change a count.
SCHEDULE = [(second + 0.1 if second else 0, count) for second, count in enumerate(INCOMING)]
