// Shows the view that the address names. Its NAME/view.js exports `hide()` and `show(left)`,
// where `left` is a signal that aborts once the user has gone elsewhere.
import { get, send } from "./api.js";
import { byId, guarded, showProblem, watchButtons } from "./dom.js";
import { watch } from "./live/watch.js";
import { openPlace, viewAsked } from "./place.js";
import { loadSite, site } from "./site.js";

const links = [...document.querySelectorAll("nav a")];
let shown;

function wantedLink() {
  const name = `#${viewAsked()}`;
  return links.find((link) => link.hash === name && !link.hidden) ?? links.find((link) => !link.hidden);
}

async function route() {
  const link = wantedLink();
  const name = link.hash.slice(1);
  // Someone else may have changed the zones or the time zone since the last view.
  const [view] = await Promise.all([import(`./${name}/view.js`), shown && loadSite().catch(showProblem)]);
  if (link !== wantedLink()) return;
  shown?.hide();
  shown = view;
  for (const each of links) {
    each.ariaCurrent = each === link ? "page" : null;
    byId(`${each.hash.slice(1)}-view`).hidden = each !== link;
  }
  document.title = `${link.textContent} · Workface`;
  await view.show(openPlace(name));
}

async function start() {
  const [session] = await Promise.all([get("session"), loadSite()]);
  for (const link of links) link.hidden = link.dataset.role === "admin" && session.role !== "admin";
  byId("sign-out").hidden = !session.login;
  for (const notice of document.querySelectorAll("[data-hub]")) notice.hidden = !site.isHub;
  watch.start();
  if (site.study && session.role === "admin") (await import("./footage/drop.js")).acceptDrops();
  if (site.study) await (await import("./footage/unfinished.js")).watchAnalysis();
  addEventListener("hashchange", guarded(route));
  await route();
}

byId("dismiss").onclick = () => showProblem(null);
byId("sign-out").onclick = guarded(async () => {
  await send("POST", "logout");
  location.reload();
});
watchButtons();
guarded(start)();
