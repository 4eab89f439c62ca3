"use strict";

const PAGE_ROWS = 100;
const CONTEXT_LINES = 3;

/** Children that are strings become text, so that no name can turn into markup. */
function element(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value) node.setAttribute(name, value);
  }
  node.append(...children);
  return node;
}

const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const rounded = (value) => String(+value.toFixed(3));
const percentChange = (before, after) => (before === after ? 0 : (100 * (after - before)) / Math.abs(before));

function percentText(change) {
  if (change === 0) return "·";
  return `${change > 0 ? "+" : "-"}${Number.isFinite(change) ? Math.abs(change).toFixed(2) : "inf"}%`;
}

function tone(statistic, change) {
  if (change === 0) return "even";
  return change > 0 === (statistic.better === "more") ? "good" : "bad";
}

/** One target: its data, the chosen statistic, and the views that follow them. */
class Target {
  constructor(root) {
    this.data = JSON.parse(root.querySelector("script").textContent);
    this.shaders = this.data.pipeline.map((_, shader) => shader);
    this.cards = [...root.querySelectorAll("button.card")];
    this.cards.forEach((card, index) => card.addEventListener("click", () => this.choose(index)));
    const view = (selector, View) => {
      const node = root.querySelector(selector);
      return node && new View(node, this);
    };
    this.lead = this.data.statistics[this.data.lead];
    this.assembly = view(".assembly", Assembly);
    this.scatter = view(".scatter", Scatter);
    this.explorer = view(".explorer", Explorer);
    this.choose(this.data.lead);
  }

  choose(index) {
    this.statistic = this.data.statistics[index];
    this.cards.forEach((card, other) => card.setAttribute("aria-pressed", other === index));
    this.explorer?.sortByStatistic(index);
  }

  name(shader) {
    const { applications, application, pipeline, stages, stage } = this.data;
    return `${applications[application[shader]]}/${pipeline[shader]}:${stages[stage[shader]]}`;
  }

  change(shader, statistic = this.statistic) {
    return statistic ? percentChange(statistic.before[shader], statistic.after[shader]) : 0;
  }
}

class Scatter {
  constructor(root, target) {
    this.target = target;
    this.title = root.querySelector("b");
    this.canvas = root.querySelector("canvas");
    this.shaders = [];
    const caption = root.querySelector("output");
    this.canvas.addEventListener("pointermove", (event) => {
      const shader = this.nearest(event);
      const { before, after } = target.statistic;
      caption.textContent = shader < 0 ? "" : `${before[shader]} → ${after[shader]}  ${target.name(shader)}`;
    });
    this.canvas.addEventListener("click", (event) => {
      const shader = this.nearest(event);
      if (shader >= 0) target.explorer.search(target.name(shader));
    });
    new ResizeObserver(() => this.draw()).observe(this.canvas);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.draw());
  }

  show(shaders) {
    this.shaders = shaders.filter((shader) => this.target.statistic.before[shader] !== null);
    this.title.textContent = this.target.statistic.name;
    this.draw();
  }

  nearest({ offsetX, offsetY }) {
    const { before, after } = this.target.statistic;
    let [best, least] = [-1, 12];
    for (const shader of this.shaders) {
      const distance = Math.hypot(this.x(before[shader]) - offsetX, this.y(after[shader]) - offsetY);
      if (distance < least) [best, least] = [shader, distance];
    }
    return best;
  }

  draw() {
    const { canvas, shaders, target } = this;
    const { before, after } = target.statistic;
    const [width, height] = [canvas.clientWidth, canvas.clientHeight];
    [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    if (shaders.length === 0) return;

    // asinh is a logarithm that also takes 0.
    let [low, high] = [Infinity, -Infinity];
    for (const shader of shaders) {
      low = Math.min(low, before[shader], after[shader]);
      high = Math.max(high, before[shader], after[shader]);
    }
    const [start, end] = [Math.asinh(low) - 0.15, Math.asinh(high) + 0.15];
    const [left, right, top, bottom] = [48, width - 4, 10, height - 34];
    const share = (value) => (Math.asinh(value) - start) / (end - start);
    this.x = (value) => left + share(value) * (right - left);
    this.y = (value) => bottom - share(value) * (bottom - top);

    const style = getComputedStyle(canvas);
    const color = (name) => style.getPropertyValue(`--${name}`);
    const line = (...at) => pen.stroke(new Path2D(`M${at.join(" ")}`));
    Object.assign(pen, { font: `11px ${style.fontFamily}`, strokeStyle: color("line"), fillStyle: color("faint") });
    pen.textBaseline = "middle";
    const ticks = [0, ...Array.from({ length: 36 }, (_, index) => [1, 2, 5][index % 3] * 10 ** Math.floor(index / 3))];
    let previous = -1;
    for (const tick of ticks.filter((tick) => share(tick) >= 0 && share(tick) <= 0.97)) {
      if (share(tick) - previous < 0.14) continue;
      previous = share(tick);
      const [x, y, label] = [this.x(tick), this.y(tick), tick.toLocaleString("en", { notation: "compact" })];
      line(x, top, x, bottom);
      line(left, y, right, y);
      pen.textAlign = "right";
      pen.fillText(label, left - 6, y);
      pen.textAlign = "center";
      pen.fillText(label, x, bottom + 11);
    }
    pen.textAlign = "center";
    pen.fillText("before", (left + right) / 2, bottom + 26);
    pen.rotate(-Math.PI / 2);
    pen.fillText("after", -(top + bottom) / 2, 7);
    pen.rotate(Math.PI / 2);
    pen.strokeStyle = color("faint");
    pen.setLineDash([3, 4]);
    line(left, bottom, right, top);

    // Points that fall on one pixel are drawn once, which bounds the work by the plot's area.
    const points = { even: new Set(), good: new Set(), bad: new Set() };
    for (const shader of shaders) {
      const pixel = Math.round(this.y(after[shader])) * width + Math.round(this.x(before[shader]));
      points[tone(target.statistic, after[shader] - before[shader])].add(pixel);
    }
    const radius = shaders.length > 5000 ? 1.2 : 2.6;
    for (const [name, pixels] of Object.entries(points)) {
      Object.assign(pen, { fillStyle: color(name === "even" ? "faint" : name), globalAlpha: name === "even" ? 0.3 : 0.65 });
      for (const pixel of pixels) {
        pen.beginPath();
        pen.arc(pixel % width, Math.floor(pixel / width), radius, 0, 2 * Math.PI);
        pen.fill();
      }
    }
  }
}

class Explorer {
  constructor(root, target) {
    Object.assign(this, { root, target });
    const { data } = target;
    for (const name of ["search", "application", "stage", "direction", "grouping"]) {
      this[`${name}Input`] = root.querySelector(`.${name}`);
      this[`${name}Input`].addEventListener("input", () => this.update());
    }
    for (const index of new Set(data.application)) this.applicationInput.add(new Option(data.applications[index], index));
    data.stages.forEach((stage, index) => this.stageInput.add(new Option(stage, index)));
    root.querySelector(".more").addEventListener("click", () => this.showMore());
  }

  /** The most improved come first. */
  sortByStatistic(index) {
    const statistic = this.target.data.statistics[index];
    this.order = statistic ? { key: statistic, descending: statistic.better === "more" } : { key: "Shader" };
    this.update();
  }

  search(text) {
    this.searchInput.value = text;
    this.groupingInput.value = "";
    this.update();
    this.root.scrollIntoView({ block: "nearest" });
  }

  filtered() {
    const { target } = this;
    const { data } = target;
    const words = this.searchInput.value.toLowerCase().split(/\s+/).filter(Boolean);
    if (words.length > 0) this.names ??= target.shaders.map((shader) => target.name(shader).toLowerCase());
    const [application, stage] = [this.applicationInput.value, this.stageInput.value];
    const direction = {
      "": () => true,
      helped: (shader) => tone(target.statistic, target.change(shader)) === "good",
      hurt: (shader) => tone(target.statistic, target.change(shader)) === "bad",
      equal: (shader) => data.statistics.every((statistic) => target.change(shader, statistic) === 0),
    }[this.directionInput.value];
    return target.shaders.filter(
      (shader) =>
        (application === "" || data.application[shader] === +application) &&
        (stage === "" || data.stage[shader] === +stage) &&
        words.every((word) => this.names[shader].includes(word)) &&
        direction(shader),
    );
  }

  shaderColumns() {
    const { data, assembly } = this.target;
    const link = (shader) =>
      data.assembly[shader]
        ? element("button", { type: "button", click: () => assembly.reveal(shader) }, data.pipeline[shader])
        : data.pipeline[shader];
    return [
      textColumn("Application", (shader) => data.applications[data.application[shader]]),
      textColumn("Shader", (shader) => data.pipeline[shader], link),
      textColumn("Stage", (shader) => data.stages[data.stage[shader]]),
      ...data.statistics.map((statistic) => this.changeColumn(statistic, (side, shader) => statistic[side][shader])),
    ];
  }

  /** A row is a list of shaders. Its name leads to them. */
  groupColumns(field) {
    const { data } = this.target;
    const name = (group) => data[`${field}s`][data[field][group[0]]];
    const open = (group) => {
      this[`${field}Input`].value = data[field][group[0]];
      this.groupingInput.value = "";
      this.update();
      this[`${field}Input`].focus();
    };
    const link = (group) => element("button", { type: "button", click: () => open(group) }, name(group));
    const sum = (values, group) => group.reduce((total, shader) => total + values[shader], 0);
    return [
      textColumn(field === "stage" ? "Stage" : "Application", name, link),
      { key: "Affected", title: "Affected", value: (group) => group.length, cell: (group) => element("td", {}, group.length) },
      ...data.statistics.map((statistic) => this.changeColumn(statistic, (side, group) => sum(statistic[side], group))),
    ];
  }

  changeColumn(statistic, figure) {
    const value = (row) => percentChange(figure("before", row), figure("after", row));
    const cell = (row) => {
      const [before, change] = [figure("before", row), value(row)];
      const title = before === null ? "not on both sides" : `${rounded(before)} → ${rounded(figure("after", row))}`;
      const figures = statistic === this.target.statistic ? [element("small", {}, title)] : [];
      return element("td", { class: tone(statistic, change), title }, ...figures, percentText(change));
    };
    return { key: statistic, title: statistic.name, value, cell };
  }

  update() {
    const shaders = this.filtered();
    this.target.scatter?.show(shaders);
    this.field = this.groupingInput.value;
    this.columns = this.field ? this.groupColumns(this.field) : this.shaderColumns();
    this.unsorted = this.field ? grouped(shaders, this.target.data[this.field]) : shaders;
    const heading = (column) => {
      const click = () => {
        this.order = { key: column.key, descending: this.order.key === column.key && !this.order.descending };
        this.sort();
      };
      return element("th", { scope: "col", class: column.isText && "text" }, element("button", { type: "button", click }, column.title));
    };
    this.root.querySelector("thead").replaceChildren(element("tr", {}, ...this.columns.map(heading)));
    this.sort();
  }

  sort() {
    const chosen = Math.max(0, this.columns.findIndex((column) => column.key === this.order.key));
    this.root.querySelectorAll("th").forEach((heading, index) => {
      if (index === chosen) heading.setAttribute("aria-sort", this.order.descending ? "descending" : "ascending");
      else heading.removeAttribute("aria-sort");
    });
    const values = this.unsorted.map(this.columns[chosen].value);
    const sign = this.order.descending ? -1 : 1;
    const places = values.map((_, place) => place);
    places.sort((one, other) => sign * ((values[one] > values[other]) - (values[one] < values[other])));
    this.rows = places.map((place) => this.unsorted[place]);
    this.root.querySelector("tbody").replaceChildren();
    this.showMore();
  }

  showMore() {
    const body = this.root.querySelector("tbody");
    for (const row of this.rows.slice(body.rows.length, body.rows.length + PAGE_ROWS)) {
      body.append(element("tr", {}, ...this.columns.map((column) => column.cell(row))));
    }
    this.root.querySelector("output").textContent = `Showing ${body.rows.length} of ${counted(this.rows.length, this.field || "shader")}`;
    this.root.querySelector(".more").hidden = body.rows.length === this.rows.length;
  }
}

function textColumn(title, value, content = value) {
  return { key: title, title, value, isText: true, cell: (row) => element("td", { class: "text", title: value(row) }, content(row)) };
}

function grouped(shaders, keys) {
  const groups = [];
  for (const shader of shaders) (groups[keys[shader]] ??= []).push(shader);
  return groups.filter(Boolean);
}

class Assembly {
  constructor(root, target) {
    Object.assign(this, { root, target });
    this.buttons = [];
    for (const [title, shaders] of target.data.highlights.filter(([, shaders]) => shaders.length > 0)) {
      const heading = title.startsWith("Most") ? `${title}: ${target.lead.name}` : title;
      root.querySelector("nav").append(element("h3", {}, heading), ...shaders.map((shader) => this.button(shader)));
    }
    root.querySelectorAll("input").forEach((input) => input.addEventListener("input", () => this.open(this.shader)));
    if (this.buttons.length > 0) this.open(this.buttons[0][0]);
  }

  button(shader) {
    const { target } = this;
    const [name, change] = [target.name(shader), target.change(shader, target.lead)];
    const button = element(
      "button",
      { type: "button", title: name, click: () => this.open(shader) },
      element("span", {}, name),
      element("span", { class: tone(target.lead, change) }, percentText(change)),
    );
    this.buttons.push([shader, button]);
    return button;
  }

  reveal(shader) {
    this.open(shader);
    this.root.scrollIntoView({ block: "nearest" });
    this.root.querySelector(".code").focus({ preventScroll: true });
  }

  open(shader) {
    const { root, target } = this;
    const { rows, pass, cut } = target.data.assembly[shader];
    this.shader = shader;
    for (const [other, button] of this.buttons) button.setAttribute("aria-current", other === shader);

    const count = (kind, side) => rows.filter((row) => row[0] === kind && row[side]).length;
    const [removed, added, renumbered] = [count("changed", 1), count("changed", 2), count("renumbered", 1)];
    root.querySelector(".listing h3").textContent = target.name(shader);
    root.querySelector(".listing p").textContent = [
      `${counted(removed, "line")} removed, ${added} added, ${renumbered} only renumbered.`,
      pass ? `The sides first differ after the pass “${pass}”.` : "",
      cut ? `The last ${counted(cut, "line")} are left out.` : "",
    ].join(" ");

    this.marksRenumbering = root.querySelector(".renumbered").checked || removed + added === 0;
    this.peak = rows.reduce((peak, [, before, after]) => Math.max(peak, before?.[1] ?? 0, after?.[1] ?? 0), 0);
    const matters = ([kind]) => kind === "changed" || (kind === "renumbered" && this.marksRenumbering);
    const isWhole = root.querySelector(".whole").checked;
    const isShown = (index) => isWhole || rows.slice(Math.max(0, index - CONTEXT_LINES), index + CONTEXT_LINES + 1).some(matters);
    const body = element("tbody");
    for (let start = 0, end = 0; start < rows.length; start = Math.max(end, start + 1)) {
      for (end = start; end < rows.length && !isShown(end); ) end++;
      body.append(end - start > 1 ? this.fold(rows.slice(start, end)) : this.row(rows[start]));
    }
    const live = this.peak > 0 ? "VGPRs" : "";
    const headings = [live, "Before", live, "After"].map((title) => element("th", { scope: "col" }, title));
    const code = root.querySelector(".code");
    code.replaceChildren(element("table", {}, element("thead", {}, element("tr", {}, ...headings)), body));
    code.scrollTop = 0;
  }

  fold(rows) {
    const click = () => {
      fold.replaceWith(...rows.map((row) => this.row(row)));
      this.root.querySelector(".code").focus({ preventScroll: true });
    };
    const button = element("button", { type: "button", click }, `Show ${counted(rows.length, "matching line")}`);
    const fold = element("tr", { class: "fold" }, element("td", { colspan: 4 }, button));
    return fold;
  }

  row([kind, before, after]) {
    const words = (text) => text.split(/([\s,]+)/);
    const cells = (line, other, changed) => {
      const [text, live] = line ?? ["", null];
      const isLabel = text.endsWith(":");
      const others = kind === "renumbered" && this.marksRenumbering ? words(other[0]) : null;
      const content = words(text).map((word, index) => {
        if (others && word !== others[index]) return element("mark", {}, word);
        return index === 0 && !isLabel ? element("b", {}, word) : word;
      });
      return [
        element("td", { class: "live", style: live && `--live: ${(100 * live) / this.peak}%` }, live ?? ""),
        element("td", { class: `${isLabel ? "label" : ""} ${kind === "changed" && line ? changed : ""}` }, ...content),
      ];
    };
    return element("tr", {}, ...cells(before, after, "removed"), ...cells(after, before, "added"));
  }
}

document.querySelectorAll(".target").forEach((root) => new Target(root));
document.addEventListener("keydown", (event) => {
  const search = (event.target.closest?.(".target") ?? document).querySelector(".search");
  if (event.key === "/" && search && !event.target.matches?.("input, select")) {
    event.preventDefault();
    search.focus();
  }
});
