// The dashboard's forms call the API, and a page with work under way keeps itself up to date.

const REFRESH_MS = 1000;

/**
 * @param {string} url
 * @param {HTMLFormElement} form
 * @returns {Promise<Response>}
 */
function send(url, form) {
  const data = new FormData(form);
  /** @type {Record<string, string | boolean>} */
  const fields = {};
  for (const [name, value] of data) {
    if (typeof value !== "string" || !value.trim()) continue;
    fields[name] = form.querySelector(`[type=checkbox][name=${name}]`) ? true : value.trim();
  }
  const archive = data.get("archive");
  if (archive instanceof File && archive.name) {
    const project = archive.name.replace(/(.)\.(tar\.gz|tgz|tar|zip)$/i, "$1");
    const given = Object.entries({ project, ...fields });
    const query = new URLSearchParams(given.map(([name, value]) => [name, String(value)]));
    const headers = { "Content-Type": "application/octet-stream" };
    return fetch(`${url}?${query}`, { method: "POST", headers, body: archive });
  }
  const headers = { "Content-Type": "application/json" };
  return fetch(url, { method: "POST", headers, body: JSON.stringify(fields) });
}

/** @param {SubmitEvent} event */
async function submit(event) {
  const form = event.target;
  if (!(form instanceof HTMLFormElement) || !form.dataset.post) return;
  event.preventDefault();
  form.inert = true;
  const response = await send(form.dataset.post, form).catch(() => null);
  /** @type {{ id?: string, warnings?: string[], detail?: string } | null | undefined} */
  const answer = await response?.json().catch(() => null);
  if (response?.status === 202) {
    if (answer?.warnings?.length) alert(answer.warnings.join("\n"));
    form.reset();
    location.assign(`/audits/${answer?.id}`);
  } else if (response?.ok) {
    // A reload would lose what is typed into the other findings' forms.
    const fresh = form.id ? (await current())?.getElementById(form.id) : null;
    if (!fresh) return location.reload();
    form.replaceWith(fresh);
    fresh.querySelector("button")?.focus();
    showDecisions();
  } else {
    const detail =
      response?.status === 401 ? "You are signed out. Reload the page to sign in." : answer?.detail;
    form.querySelector("output")?.replaceChildren(detail ?? "The service did not answer.");
  }
  form.inert = false;
}

/**
 * This page as the service has it now, which is the sign-in page once the token has ended.
 * @returns {Promise<Document | null>}
 */
async function current() {
  try {
    const response = await fetch(location.href, { headers: { Accept: "text/html" } });
    if (!response.ok && response.status !== 401) return null;
    return new DOMParser().parseFromString(await response.text(), "text/html");
  } catch {
    return null;
  }
}

/**
 * Replaces only what differs, so that focus, a selection or a click under way is not lost.
 * @param {ChildNode | null | undefined} old
 * @param {ChildNode | null | undefined} fresh
 */
function update(old, fresh) {
  if (!old || !fresh || old.isEqualNode(fresh)) return;
  const isAlike = old.cloneNode().isEqualNode(fresh.cloneNode());
  if (!isAlike || old.childNodes.length !== fresh.childNodes.length) return old.replaceWith(fresh);
  for (const [at, child] of [...fresh.childNodes].entries()) update(old.childNodes[at], child);
}

async function follow() {
  while (document.querySelector("#live[data-active]")) {
    await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
    if (document.hidden) continue;
    const page = await current();
    document.getElementById("live")?.classList.toggle("stale", !page);
    if (!page) continue;
    if (page.getElementById("findings") || !page.getElementById("live")) return location.reload();
    for (const id of ["live", "visitor"]) {
      update(document.getElementById(id), page.getElementById(id));
    }
  }
}

/** The index is the stored report's, which knows nothing of triage. */
function showDecisions() {
  for (const row of document.querySelectorAll(".index tr")) {
    const form = document.getElementById(`triage-${row.querySelector("a")?.textContent}`);
    const badge = form?.querySelector(".badge");
    row.querySelector(".badge")?.remove();
    if (badge) row.children[2]?.append(badge.cloneNode(true));
  }
}

document.addEventListener("submit", submit);
document.addEventListener("DOMContentLoaded", showDecisions);
document.addEventListener("DOMContentLoaded", follow);
