// The page's address, #VIEW?QUERY. A view opens some time after the address names it, and until
// then the view on screen must not write over where the user is going.

/** The view on screen, and the address as that view last read or wrote it. */
let opened = {};

export const hashOf = (view, query) => `#${view}?${new URLSearchParams(query)}`;
export const viewAsked = () => location.hash.slice(1).split("?")[0];
export const queryAsked = () => new URLSearchParams(location.hash.split("?")[1]);

/** Hands the address to `view`. Returns a signal that aborts when the next one is opened. */
export function openPlace(view) {
  opened.visit?.abort();
  opened = { view, hash: location.hash, visit: new AbortController() };
  return opened.visit.signal;
}

/**
 * Keeps a view's state in the address, for a reload or a bookmark. If the user is already on the way
 * to another place in that view, only `carried` goes along.
 */
export function keepPlace(view, query, carried) {
  if (view !== opened.view) return;
  if (location.hash === opened.hash) {
    history.replaceState(null, "", hashOf(view, query));
    opened.hash = location.hash;
  } else if (carried && view === viewAsked()) {
    history.replaceState(null, "", hashOf(view, { ...Object.fromEntries(queryAsked()), ...carried }));
  }
}
