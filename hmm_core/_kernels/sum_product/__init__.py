"""Kernels that sum over all paths: forward-backward. `hmm_core.inference` chooses among them.

`few_states`, `scaled` and `log_space` take the transitions, and then the same arguments:

    ends      `[2, N]`: the log start and the log end.
    frames    `[T, N]` log-likelihoods. Sequence s is `frames[bounds[s] : bounds[s + 1]]`.
    backward  Whether to run the backward pass too, which smooths where the forward pass filters.
    out       `[T, N]`, for the probabilities. Empty if only the scores are wanted.
    counts    `[N, N]`, to which the expected moves are added. Empty if they are not wanted.
    scores    `[S]`, for each sequence's log-likelihood.
    solved    `[S]`. A fast kernel marks the sequences that it could do exactly, and `log_space`
              does the others.
"""
