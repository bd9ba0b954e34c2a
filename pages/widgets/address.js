/* Writes the app's state into the browser's address, and reports where Back and Forward lead. */
const seen = (window.bandwiseAddress ??= { session: null, serial: 0, step: 0, visit: 0 });

export default function ({ data, setStateValue }) {
  const report = () => setStateValue("visit", { number: ++seen.visit, query: location.search.slice(1) });
  /* A new session after a lost connection starts from the address that the tab was opened with, so it is told. */
  if (data.session !== seen.session && (seen.session === null || data.listens)) {
    if (seen.session !== null) report();
    Object.assign(seen, { session: data.session, serial: 0, step: data.step });
  }
  if (data.session === seen.session && data.visit === seen.visit && data.serial > seen.serial) {
    const isNewStep = data.step > seen.step && location.search !== `?${data.query}`;
    history[isNewStep ? "pushState" : "replaceState"]({}, "", location.pathname + (data.query && `?${data.query}`));
    Object.assign(seen, { serial: data.serial, step: data.step });
  }
  if (data.leave && data.leave.ticket !== seen.ticket) {
    seen.ticket = data.leave.ticket;
    history.pushState({}, "", data.leave.to);
    dispatchEvent(new PopStateEvent("popstate"));
  }
  if (!data.listens) return;
  seen.report = report;
  if (!seen.isListening) addEventListener("popstate", () => seen.report());
  seen.isListening = true;
}
