// Repeats a request while a view is shown, through any break in the network.

/** `refresh` may return false to rest until the next `start()`. Only that first call can fail. */
export function poll(refresh, intervalMs) {
  let timer;
  let run = 0;
  const stop = () => {
    run++;
    clearTimeout(timer);
  };
  const repeat = async (thisRun) => {
    let again = true;
    try {
      again = (await refresh()) !== false;
    } finally {
      // The header already says when the service does not answer.
      if (again && thisRun === run) timer = setTimeout(() => repeat(thisRun).catch(() => {}), intervalMs);
    }
  };
  const start = () => {
    stop();
    return repeat(run);
  };
  return { start, stop };
}
