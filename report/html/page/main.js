// The page's frame: the heading, and tabs that build their views when first opened.

import { loadPage } from "./data.js";
import { button, fill, h, onKeys } from "./dom.js";
import { FlameView } from "./flame.js";
import { clip, formatTime, plural } from "./format.js";
import { qualityBanner, qualityView } from "./quality.js";
import { CostSelection } from "./selection.js";
import { SitesView } from "./sites.js";
import { summaryView } from "./summary.js";
import { tablesView } from "./tables.js";
import { followSystemTheme, isDark, setDark } from "./theme.js";
import { TimelineView } from "./timeline.js";
import { TimelineRows } from "./timeline_rows.js";

/** @typedef {{element: HTMLElement, show?: () => void}} View */

/** @template T @param {() => T} make */
function once(make) {
  /** @type {T | undefined} */
  let made;
  return () => (made ??= make());
}

class ReportFrame {
  /** @param {import("./data.js").Page} page */
  constructor(page) {
    const rows = new TimelineRows(page);
    const selection = once(() => new CostSelection(page));
    const sites = once(() => new SitesView(page, selection()));
    /** @param {string} metric @param {Site} site */
    const openSite = (metric, site) => {
      this.open("sites");
      sites().open(metric, site);
    };
    /** @type {[string, string, () => View][]} */
    const views = [
      ["summary", "Summary", () => ({ element: summaryView(page, rows, openSite) })],
      ["flame", "Flame graph", () => new FlameView(page, selection())],
      ["sites", "Call sites", sites],
      ["timeline", "Timeline", () => new TimelineView(rows)],
      ["tables", "Tables", () => ({ element: tablesView(page) })],
      ["recording", "Recording", () => ({ element: qualityView(page.json) })],
    ];
    this.tabs = views.map(([id, title, make], i) => ({
      id,
      view: once(make),
      control: button(
        { role: "tab", id: `tab-${id}`, title: `Key ${i + 1}` },
        () => this.open(id),
        title,
      ),
    }));
    this.current = -1;
    this.main = h("main", { role: "tabpanel" });
    const list = h(
      "nav",
      { role: "tablist" },
      this.tabs.map(({ control }) => control),
    );
    onKeys(list, { ArrowLeft: () => this.stepTab(-1), ArrowRight: () => this.stepTab(1) });
    fill(
      document.body,
      h(
        "header",
        { class: "top" },
        heading(page),
        list,
        button({ class: "action", title: "Key T" }, () => setDark(!isDark()), "Light / dark"),
      ),
      qualityBanner(page.json),
      this.main,
    );
    document.addEventListener("keydown", (event) => this.shortcut(event));
    addEventListener("hashchange", () => this.show(location.hash.slice(1)));
    this.show(location.hash.slice(1));
  }

  /**
   * Shows a view, and lets the browser's Back return from it.
   * @param {string} id
   */
  open(id) {
    this.show(id);
    location.hash = id;
  }

  /** @param {string} id */
  show(id) {
    const index = Math.max(
      0,
      this.tabs.findIndex((tab) => tab.id === id),
    );
    if (index === this.current) return;
    this.current = index;
    this.tabs.forEach(({ control }, i) => {
      control.setAttribute("aria-selected", String(i === index));
      control.tabIndex = i === index ? 0 : -1;
    });
    const view = this.tabs[index].view();
    this.main.setAttribute("aria-labelledby", this.tabs[index].control.id);
    fill(this.main, view.element);
    view.show?.();
  }

  /** @param {number} step */
  stepTab(step) {
    const tab = this.tabs[(this.current + step + this.tabs.length) % this.tabs.length];
    this.open(tab.id);
    tab.control.focus();
  }

  /** @param {KeyboardEvent} event */
  shortcut(event) {
    const typing = event.target instanceof Element && event.target.matches("[type=search], select");
    if (typing || event.ctrlKey || event.metaKey || event.altKey) return;
    /** @param {string} selector @returns {HTMLElement | null} */
    const find = (selector) => this.main.querySelector(selector);
    const tab = this.tabs[Number(event.key) - 1];
    if (tab) {
      this.open(tab.id);
      (find("[role=application], [aria-current]") ?? tab.control).focus();
    } else if (event.key === "/" && find("[type=search]")) {
      find("[type=search]")?.focus();
    } else if (event.key.toLowerCase() === "t") {
      setDark(!isDark());
    } else {
      return;
    }
    event.preventDefault();
  }
}

/** @param {import("./data.js").Page} page */
function heading({ report, json }) {
  const name = report.processes[0]?.name || (json.processes[1] ?? "Empty profile");
  document.title = `${clip(name, 60)} · libprof`;
  const facts = [
    formatTime(report.duration_ns),
    report.processes.length > 1 && `${report.processes.length} processes`,
    plural(report.threads.length, "thread"),
    report.devices.length > 0 && plural(report.devices.length, "GPU"),
  ];
  return h(
    "div",
    {},
    h("span", { class: "brand" }, "libprof"),
    h("h1", { class: "name" }, name),
    h("span", { class: "aside" }, facts.filter(Boolean).join(" · ")),
  );
}

followSystemTheme();
loadPage()
  .then((page) => new ReportFrame(page))
  .catch((error) => {
    fill(document.body, h("p", { class: "empty" }, `This report cannot be shown: ${error}`));
    throw error;
  });
