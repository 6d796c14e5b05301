"""hmm_core beside hmmlearn, librosa, pomegranate and dynamax

Microseconds a frame for public calls, in float64 on one thread, with compiled code warm. Each is
the best CPU time of several runs, taken in turns; for dynamax, which uses a second thread, the best
wall time. hmm_core is given plain matrices, which it checks and lays out inside every call. Peers
get their input ready in their own form, and their fastest setting: hmmlearn's `scaling`,
pomegranate without data checks, dynamax under `jax.jit`. "Kernel" is hmmlearn's C++ function by
itself. Of a long sequence, a peer gets the beginning. No size is a power of two, at which hmmlearn
is up to three times slower.
"""

SECTIONS = ("inference", "learning", "streams")
