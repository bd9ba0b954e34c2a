function (map, corners) {
  window.sceneMap = map;
  const [, left, right] = ["pictures", "left", "right"].map((name) => {
    const pane = map.createPane(name);
    pane.style.zIndex = 300;
    return pane;
  });

  /* The frame has no width until Streamlit has laid it out, so the first view is fitted only then. */
  let firstView = corners;
  new ResizeObserver(() => {
    map.invalidateSize();
    if (firstView && map.getSize().x > 100) {
      map.fitBounds(firstView, { animate: false });
      firstView = null;
    }
  }).observe(map.getContainer());

  let lastTicket;
  L.flight = (bounds, ticket) => Object.assign(new L.Layer(), {
    onAdd() {
      if (firstView) firstView = bounds;
      else if (ticket !== lastTicket) map.flyToBounds(bounds, { duration: 0.7 });
      lastTicket = ticket;
    },
    onRemove() {},
  });

  /* The text goes in as text, since it holds the user's labels. */
  L.marks = (marks) => L.layerGroup(marks.map(([place, text]) =>
    L.circleMarker(place, { radius: 4, weight: 1.5, color: "#fff", fillColor: "#000", fillOpacity: 0.8, className: "mark" })
      .bindTooltip(Object.assign(document.createElement("span"), { textContent: text }))));

  /* On one canvas for each pane, since ten thousand SVG elements would be slow. Dots grow as the map is zoomed in. */
  const canvases = {};
  L.dots = (dots, texts, palette, { pane, opacity, radius, name }) => {
    const renderer = (canvases[pane] ??= L.canvas({ pane, tolerance: 2 }));
    const group = L.featureGroup(dots.map(([lat, lng, value, text]) => L.circleMarker([lat, lng], {
      renderer, value, text, color: "#000", weight: 0.6, opacity: value ? opacity : 0.3 * opacity,
      fillColor: palette[value - 1] ?? "#fff", fillOpacity: value ? opacity : 0.55 * opacity,
    })));
    function resize() {
      const zoomedIn = Math.max(map.getZoom() - map.getBoundsZoom(corners), 0);
      const size = Math.min(radius + zoomedIn, 6);
      group.eachLayer((dot) => dot.setRadius(dot.options.value ? size : 0.45 * size));
    }
    return Object.assign(group, { dotsOf: name })
      .bindTooltip((dot) => Object.assign(document.createElement("span"), { textContent: texts[dot.options.text] }))
      .on("add", () => { resize(); map.on("zoomend resize", resize); })
      .on("remove", () => map.off("zoomend resize", resize));
  };

  let share = 0.5;
  const bar = Object.assign(document.createElement("div"), { className: "swipe", role: "slider", tabIndex: 0, ariaLabel: "Swipe" });
  function moveBar(to = share) {
    share = Math.max(0, Math.min(1, to));
    const size = map.getSize();
    const { x, y } = map.containerPointToLayerPoint([share * size.x, 0]);
    const side = (far) => `polygon(${x}px ${y}px, ${x + far}px ${y}px, ${x + far}px ${y + size.y}px, ${x}px ${y + size.y}px)`;
    left.style.clipPath = side(-size.x);
    right.style.clipPath = side(size.x);
    bar.style.left = `${100 * share}%`;
    bar.ariaValueNow = Math.round(100 * share);
  }
  L.DomEvent.disableClickPropagation(bar);
  bar.onpointerdown = (event) => {
    event.stopPropagation();
    bar.setPointerCapture(event.pointerId);
  };
  bar.onpointermove = (event) => {
    if (bar.hasPointerCapture(event.pointerId)) moveBar(map.mouseEventToContainerPoint(event).x / map.getSize().x);
  };
  bar.onkeydown = (event) => moveBar(share + ({ ArrowLeft: -0.02, ArrowRight: 0.02 }[event.key] ?? 0));
  map.on("move resize viewreset", () => moveBar());
  L.swipe = () => Object.assign(new L.Layer(), {
    onAdd() {
      map.getContainer().append(bar);
      moveBar();
    },
    onRemove() {
      bar.remove();
    },
  });
}
