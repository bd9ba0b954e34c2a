const KEY_STEPS = {
  ArrowRight: 2, ArrowUp: 2, ArrowLeft: -2, ArrowDown: -2, PageUp: 24, PageDown: -24, End: Infinity, Home: -Infinity,
};
const mounted = new WeakMap();
let plotlyLoaded;

function loadPlotly(src) {
  plotlyLoaded ??= new Promise((onload, onerror) => {
    document.head.append(Object.assign(document.createElement("script"), { src, onload, onerror }));
  }).then(() => window.Plotly);
  return plotlyLoaded;
}

function closest(items, distance) {
  const distances = items.map(distance);
  return distances.indexOf(Math.min(...distances));
}

function element(tag, textContent) {
  return Object.assign(document.createElement(tag), { textContent });
}

class ContourDrag {
  constructor(root) {
    this.root = root;
    this.chart = root.querySelector(".iso-chart");
    this.handle = root.querySelector(".iso-handle");
    this.handle.onpointerdown = (event) => this.handle.setPointerCapture(event.pointerId);
    this.handle.onpointermove = (event) => this.handle.hasPointerCapture(event.pointerId) && this.follow(event);
    this.handle.onpointerup = () => this.release();
    this.handle.onkeydown = (event) => this.step(event);
    this.handle.onkeyup = (event) => event.key in KEY_STEPS && this.release();
  }

  update(component) {
    // One at a time, or a slow first drawing could finish after a later one and leave its figures behind.
    const draw = () => this.draw(component);
    this.drawn = (this.drawn ?? Promise.resolve()).then(draw, draw);
  }

  async draw({ data, setTriggerValue }) {
    const plotly = await loadPlotly(data.plotly);
    const { color, fontFamily } = getComputedStyle(this.root);
    const layout = { ...data.figure.layout, font: { color, family: fontFamily } };
    await plotly.react(this.chart, data.figure.data, layout, { displayModeBar: false });
    if (!this.data) {
      this.chart.on("plotly_click", ({ points }) => this.send("toggled", points[0].customdata));
      this.chart.on("plotly_afterplot", () => this.moveTo(this.index));
      new ResizeObserver(() => this.chart.offsetWidth && plotly.Plots.resize(this.chart)).observe(this.root);
    }
    // Where the user has put the handle wins over the URL, which may lag behind it.
    const level = this.chosenLevel ?? data.level;
    this.data = data;
    this.send = setTriggerValue;
    this.moveTo(level === null ? this.middle() : closest(data.stops, (stop) => Math.abs(stop.level - level)));
  }

  middle() {
    const measured = this.data.stops.flatMap((stop, index) => (stop.extrapolated ? [] : [index]));
    return measured.length ? measured[measured.length >> 1] : this.data.stops.length >> 1;
  }

  place(stop) {
    const { xaxis, yaxis } = this.chart._fullLayout;
    return [xaxis._offset + xaxis.l2p(stop.level), yaxis._offset + yaxis.l2p(stop.n_bands)];
  }

  follow({ clientX, clientY }) {
    const { left, top } = this.chart.getBoundingClientRect();
    this.choose(closest(this.data.stops, (stop) => {
      const [x, y] = this.place(stop);
      return Math.hypot(left + x - clientX, top + y - clientY);
    }));
  }

  step(event) {
    if (!(event.key in KEY_STEPS)) return;
    event.preventDefault();
    this.choose(Math.max(0, Math.min(this.data.stops.length - 1, this.index + KEY_STEPS[event.key])));
  }

  choose(index) {
    this.chosenLevel = this.data.stops[index].level;
    this.moveTo(index);
  }

  release() {
    this.send("released", this.data.stops[this.index].level);
  }

  moveTo(index) {
    const stop = this.data.stops[index];
    this.index = index;
    this.handle.hidden = !stop;
    this.root.querySelector(".iso-readout").style.visibility = stop ? "" : "hidden";
    if (!stop) return;
    const [x, y] = this.place(stop);
    this.handle.style.transform = `translate(${x}px, ${y}px)`;
    Object.assign(this.handle, {
      ariaValueMin: this.data.stops[0].level,
      ariaValueMax: this.data.stops.at(-1).level,
      ariaValueNow: stop.level,
      ariaValueText: `level ${stop.level.toFixed(2)}, ${stop.n_bands.toFixed(2)} bands`,
    });
    this.describe(stop);
  }

  describe(stop) {
    const { native } = this.data;
    const factor = 2 ** stop.level;
    const fields = {
      score: `Predicted ${this.data.score}`,
      bands: stop.n_bands.toFixed(2),
      level: stop.level.toFixed(2),
      metres: native ? `${(native * factor).toPrecision(3)} m` : `${factor.toFixed(2)} × native`,
      predicted: stop.predicted.toFixed(1),
      interval: stop.low === null ? "none" : `${stop.low.toFixed(1)} to ${stop.high.toFixed(1)}`,
      range: stop.extrapolated ? "Extrapolated: beyond what was measured" : "Within the measured range",
    };
    for (const [name, text] of Object.entries(fields)) {
      this.root.querySelector(`[data-field=${name}]`).textContent = text;
    }
    this.root.querySelector(".iso-range").classList.toggle("beyond", stop.extrapolated);
    const nearest = stop.nearest.map((index) => this.data.points[index]);
    this.root.querySelector(".iso-nearest").replaceChildren(
      ...nearest.flatMap(({ name, score }) => [element("dt", name), element("dd", score.toFixed(1))]),
    );
  }
}

export default function (component) {
  const root = component.parentElement.querySelector(".iso");
  if (!mounted.has(root)) mounted.set(root, new ContourDrag(root));
  mounted.get(root).update(component);
}
