/* A confusion matrix whose cells are buttons. Tab stops at one of them, and the arrow keys move between them. */
const MOVES = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };
const MOST_UPRIGHT = 6;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export default function ({ data, parentElement, setTriggerValue }) {
  const { names, colours, counts, unit, hasMap, lit } = data;
  const isCrowded = names.length > MOST_UPRIGHT;
  const short = new Intl.NumberFormat("en", isCrowded ? { notation: "compact" } : {});
  const focused = parentElement.activeElement?.value;
  const buttonAt = (place) => parentElement.querySelector(`button[value="${place}"]`);

  const heading = (scope, index) => element("th", { scope, title: names[index] }, element("div", {},
    element("i", { style: `background: rgb(${colours[index]})` }), names[index]));

  function cell(row, col) {
    const count = counts[row][col], share = count / (counts[row].reduce((sum, each) => sum + each) || 1);
    const title = `${names[row]} mapped as ${names[col]}: ${count.toLocaleString("en")} ${unit}`;
    const value = `${row},${col}`;
    return element("td", { style: `background: rgb(128 128 128 / ${0.5 * Math.sqrt(share)})` }, element("button", {
      value, title, ariaLabel: title, ariaPressed: value === `${lit}`, disabled: !hasMap,
      className: count ? "" : "empty", tabIndex: value === `${focused ?? lit ?? [0, 0]}` ? 0 : -1,
      onclick() {
        setTriggerValue("cell", value);
        document.querySelector("iframe[title*=folium]")?.scrollIntoView({ block: "center" });
      },
      onkeydown(event) {
        const move = MOVES[event.key], next = move && buttonAt([row + move[0], col + move[1]]);
        if (!next) return;
        event.preventDefault();
        [this.tabIndex, next.tabIndex] = [-1, 0];
        next.focus();
      },
    }, (100 * share).toFixed(1), element("small", {}, short.format(count))));
  }

  const corner = element("th", { className: "corner" }, "True class ↓  Mapped as →");
  const table = element("table", { className: isCrowded ? "crowded" : "", ariaLabel: "Confusion matrix" },
    element("tr", {}, corner, ...names.map((_, col) => heading("col", col))),
    ...names.map((_, row) => element("tr", {}, heading("row", row), ...names.map((_, col) => cell(row, col)))));
  parentElement.querySelector(".matrix")?.remove();
  parentElement.append(element("div", { className: "matrix" }, table));
  buttonAt(focused)?.focus({ preventScroll: true });
}
