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
