// Draws each chart to fit its column and the reader's theme, and again when either changes.
(() => {
  const LETTER = 6.6; // A label's mean character width, in pixels.
  const LINE = 13;
  const NARROW = 560; // Below this width, legends lie one above another.

  const wrap = (text, pixels) => {
    const most = Math.max(8, Math.floor(pixels / LETTER));
    const pieces = String(text).match(new RegExp(`[^\\s/_-]{1,${most}}[\\s/_-]*|[\\s/_-]+`, "gu")) ?? [];
    const lines = [""];
    for (const piece of pieces) {
      if (lines.at(-1) && (lines.at(-1) + piece).trimEnd().length > most) lines.push("");
      lines[lines.length - 1] += piece;
    }
    return lines.map((line) => line.trimEnd());
  };

  const themed = (config, element) => {
    const style = getComputedStyle(element);
    const names = ["--ml-ink", "--ml-line", "--pst-color-background"];
    const [ink, faint, paper] = names.map((name) => style.getPropertyValue(name).trim());
    const words = { labelColor: ink, titleColor: ink };
    const colours = {
      axis: { ...words, gridColor: faint, domainColor: faint, tickColor: faint },
      legend: words,
      header: words,
      title: { color: ink, subtitleColor: ink },
      text: { color: ink },
      style: { ink: { stroke: ink }, halo: { stroke: paper } },
    };
    for (const part in colours) config[part] = { ...config[part], ...colours[part] };
    return { ...config, background: "transparent", font: style.fontFamily };
  };

  const groups = (group) => [group, ...(group.marks ?? []).filter((mark) => mark.type === "group").flatMap(groups)];

  // Labels wrap, since cutting "SmolLM2-135M" and "SmolLM2-360M" short would make them the same.
  const wrapLabels = (guide, pixels, centred) => {
    const labels = (((guide.encode ??= {}).labels ??= {}).update ??= {});
    const lines = `wrap(${labels.text?.signal ?? "datum.label"}, ${pixels})`;
    labels.text = { signal: lines };
    labels.lineHeight = { value: LINE };
    if (centred) labels.dy = { signal: `(1 - length(${lines})) * ${LINE / 2}` };
    guide.labelLimit = 0;
  };

  const rowAxes = (spec) => {
    const discrete = groups(spec)
      .flatMap((group) => group.scales ?? [])
      .filter((scale) => ["band", "point"].includes(scale.type));
    return groups(spec)
      .flatMap((group) => group.axes ?? [])
      .filter((axis) => axis.orient === "left" && discrete.some((scale) => scale.name === axis.scale));
  };

  const fit = (spec, width, { chosen, columns, legendWidth, rowHeight }) => {
    const margin = Math.min(260, width * 0.4);
    for (const axis of rowAxes(spec)) wrapLabels(axis, margin, true);
    for (const group of groups(spec)) {
      for (const axis of group.axes ?? []) {
        if (axis.orient === "bottom" && typeof axis.title === "string") axis.title = wrap(axis.title, width - margin);
      }
      if (typeof group.title?.text === "string") group.title.text = wrap(group.title.text, width * 0.8);
      for (const legend of columns ? (group.legends ?? []) : []) {
        legend.columns = columns;
        wrapLabels(legend, legendWidth - 30, false);
      }
    }
    for (const signal of spec.signals ?? []) {
      // A choice that was kept from before a rebuild may no longer be on the menu.
      if (signal.name in chosen && (signal.bind?.options?.includes(chosen[signal.name]) ?? true)) {
        signal.value = chosen[signal.name];
        delete signal.init;
      }
      if (signal.name === "y_step" && "value" in signal) signal.value = Math.max(signal.value, rowHeight ?? 0);
    }
    return spec;
  };

  // Labels come from the data, so whether they fit is known only once the chart is drawn.
  const roomNeeded = ({ view, vgSpec }, width) => {
    const needs = {};
    const domain = (name) => (vgSpec.scales?.some((scale) => scale.name === name) ? view.scale(name).domain() : []);
    const legendWidth = width - view.origin()[0] - 10;
    const entries = (vgSpec.legends ?? [])
      .flatMap((legend) => domain(legend.fill ?? legend.stroke ?? legend.shape ?? legend.strokeDash))
      .filter((label) => typeof label === "string")
      .map((label) => label.length * LETTER + 40); // The symbol, the gaps, and room for wide capitals.
    if (entries.reduce((sum, entry) => sum + entry, 0) > legendWidth) {
      Object.assign(needs, { legendWidth, columns: Math.max(1, Math.floor(legendWidth / Math.max(...entries))) });
    }
    for (const axis of rowAxes(vgSpec).filter((axis) => axis.scale === "y" && vgSpec.scales)) {
      const lines = Math.max(...domain("y").map((label) => wrap(label, Math.min(260, width * 0.4)).length));
      if (lines > 1 && lines * LINE + 6 > view.scale(axis.scale).step()) needs.rowHeight = lines * LINE + 6;
    }
    return needs;
  };

  const marked = (mark, wanted) =>
    mark.marktype === "group"
      ? mark.items.flatMap((group) => group.items.flatMap((inner) => marked(inner, wanted)))
      : mark.items.filter(() => wanted(mark));
  const overlap = (a, b) => a.x1 < b.x2 && b.x1 < a.x2 && a.y1 < b.y2 && b.y1 < a.y2;
  const around = (x, y, across, up) => ({ x1: x - across, x2: x + across, y1: y - up, y2: y + up });
  const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

  // A name's box at some distance and angle from its point, kept within the width, and steps along its leader.
  const candidate = ([x, y], across, width, reach, angle) => {
    const [cos, sin, up] = [Math.cos(angle), -Math.sin(angle), LINE / 2 + 1];
    const centre = clamp(x + reach * cos + across * clamp(2 * cos, -1, 1), across, width - across);
    const middle = y + reach * sin + up * clamp(2 * sin, -1, 1);
    const box = around(centre, middle, across, up);
    const [dx, dy] = [clamp(x, box.x1, box.x2) - x, clamp(y, box.y1, box.y2) - y];
    const steps = Math.ceil(Math.hypot(dx, dy) / 5);
    const leader = Array.from({ length: steps }, (_, n) => around(x + (dx * n) / steps, y + (dy * n) / steps, 1, 1));
    return { box, leader, place: [centre - x, middle - y, dx, dy] };
  };

  // Each name takes a place near its point that covers no other name, and as little else as can be.
  const placeLabels = (view) => {
    const root = view.scenegraph().root;
    const points = marked(root, (mark) => mark.marktype === "symbol" && mark.role === "mark");
    const dashed = marked(root, (mark) => mark.marktype === "rule").filter((rule) => rule.strokeDash);
    const crosses = ({ leader }, box) => leader.some((step) => overlap(step, box));
    const ink = (some) => some.reduce((sum, point) => sum + point.opacity ** 1.5, 0);
    const [places, taken] = [{}, []];
    for (const { datum, bounds } of marked(root, (mark) => mark.name?.startsWith("point_labels"))) {
      const from = [view.scale("x")(datum.x) + datum.dodge, view.scale("y")(datum.value)];
      let best = { cost: Infinity };
      for (let reach = 10; reach < Math.min(view.height(), best.cost); reach += 7) {
        for (let turn = 0; turn < 16; turn++) {
          const one = candidate(from, bounds.width() / 2 + 2, view.width(), reach, (turn * Math.PI) / 8);
          const { box } = one;
          if (box.y1 < 0 || box.y2 > view.height() || taken.some((other) => overlap(box, other.box))) continue;
          const margin = { x1: box.x1 - 3, x2: box.x2 + 3, y1: box.y1 - 4, y2: box.y2 + 4 };
          const cost =
            reach +
            200 * ink(points.filter((point) => overlap(box, point.bounds))) +
            20 * ink(points.filter((point) => overlap(margin, point.bounds))) +
            30 * ink(points.filter((point) => crosses(one, point.bounds))) +
            30 * dashed.filter((rule) => overlap(box, rule.bounds)).length +
            90 * taken.filter((other) => crosses(one, other.box) || crosses(other, box)).length;
          if (cost < best.cost) best = { ...one, cost };
        }
      }
      if (best.place) taken.push(best);
      places[datum.number] = best.place;
    }
    view.signal("label_places", places).run();
  };

  // One chart at a time, with a pause before each, so that a long page stays responsive.
  let queue = Promise.resolve();
  const pause = () => new Promise((resume) => setTimeout(resume));

  const mount = (figure, number) => {
    const element = figure.querySelector(".ml-view");
    const source = figure.querySelector("script").textContent;
    const description = element.getAttribute("aria-label");
    const kept = window.metaphorlib?.memory(`chart ${number}`);
    let drawn, drawnFor;
    const choices = () => {
      const menus = drawn.vgSpec.signals?.filter((signal) => signal.bind) ?? [];
      return Object.fromEntries(menus.map(({ name }) => [name, drawn.view.signal(name)]));
    };
    addEventListener("pagehide", () => drawn && kept?.write(choices()));

    const embed = async (width, layout) => {
      const spec = { ...JSON.parse(source), description };
      if (spec.width === "container") spec.width = width;
      spec.config = themed(spec.config, element);
      if (width < NARROW) spec.config.legend.layout = { top: { direction: "vertical", anchor: "start", margin: 4 } };
      drawn?.finalize();
      const patch = (compiled) => fit(compiled, width, layout);
      drawn = await vegaEmbed(element, spec, { actions: false, renderer: "svg", expressionFunctions: { wrap }, patch });
    };

    const draw = async () => {
      const width = figure.clientWidth;
      const wanted = `${width} ${getComputedStyle(element).getPropertyValue("--ml-ink")}`;
      if (!width || wanted === drawnFor) return;
      drawnFor = wanted;
      const chosen = drawn ? choices() : (kept?.read() ?? {});
      figure.dataset.state = "drawing";
      await pause();
      await embed(width, { chosen });
      const needs = roomNeeded(drawn, width);
      if (Object.keys(needs).length) await embed(width, { chosen, ...needs });
      if (drawn.vgSpec.signals?.some(({ name }) => name === "label_places")) {
        const { view } = drawn;
        for (const { name } of drawn.vgSpec.signals.filter((signal) => signal.bind)) {
          view.addSignalListener(name, () => view.runAfter(() => placeLabels(view)));
        }
        placeLabels(view);
      }
      figure.dataset.state = "drawn";
    };

    const redraw = () => {
      queue = queue.then(draw).catch((error) => {
        element.textContent = `This chart could not be drawn. ${description}`;
        figure.dataset.state = "failed";
        console.error(error);
      });
    };
    new ResizeObserver(() => requestAnimationFrame(redraw)).observe(figure);
    new MutationObserver(redraw).observe(document.documentElement, { attributeFilter: ["data-theme"] });
  };

  document.querySelectorAll("figure.ml-chart").forEach(mount);
})();
