/* Asks the server whether the jobs have changed, and has the tray drawn again at a moment when that disturbs nobody. */
const SECONDS_AFTER_TYPING = 2;
const OPEN_MENUS = "[role=listbox], [role=menu], [role=dialog], [data-testid=stTopNavPopover]";

const watch = (window.bandwiseJobs ??= { typed: -Infinity, isPressed: false, windows: new WeakSet() });

/* A frame, such as a map, keeps its events to itself. */
function listen() {
  for (const each of [window, ...Array.from(document.querySelectorAll("iframe"), (frame) => frame.contentDocument)]) {
    if (!each || watch.windows.has(each)) continue;
    watch.windows.add(each);
    each.addEventListener("input", () => (watch.typed = performance.now()), true);
    for (const name of ["pointerdown", "pointermove", "pointerup", "pointercancel"]) {
      each.addEventListener(name, (event) => (watch.isPressed = event.buttons > 0), true);
    }
  }
}

function isBusy() {
  const menus = Array.from(document.querySelectorAll(OPEN_MENUS));
  return (
    watch.isPressed ||
    performance.now() - watch.typed < 1000 * SECONDS_AFTER_TYPING ||
    menus.some((menu) => menu.checkVisibility() && !menu.querySelector(".st-key-tray-list")) ||
    !document.querySelector("[data-testid=stApp][data-test-script-state=notRunning]")
  );
}

/* Streamlit puts the open list at the end of the document, where Tab would reach it last. */
function enterList(event) {
  const first = document.querySelector(".st-key-tray-list :is(a, button)");
  if (event.key !== "Tab" || event.shiftKey || !first || !event.target.closest(".st-key-tray-bar")) return;
  event.preventDefault();
  first.focus();
}

async function look() {
  listen();
  if (watch.isShown && !document.hidden) {
    const response = await fetch(watch.data.url, { cache: "no-store" }).catch(() => null);
    const stamp = response?.ok && (await response.text().catch(() => null));
    if (stamp && stamp !== watch.data.stamp && !isBusy()) watch.redraw();
  }
  setTimeout(look, 1000 * watch.data.seconds);
}

export default function ({ data, setTriggerValue }) {
  if (!watch.data) {
    setTimeout(look, 1000 * data.seconds);
    addEventListener("keydown", enterList);
  }
  Object.assign(watch, { data, isShown: true, redraw: () => setTriggerValue("change", true) });
  listen();
  return () => {
    if (watch.data === data) watch.isShown = false;
  };
}
