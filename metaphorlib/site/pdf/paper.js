// Joins the site's pages into one document, and gives each interactive part a form for paper.
const WHOLE_TABLE = 40; // A searchable table with more rows keeps its first ten.
const WHOLE_MENU = 3; // A chart whose one menu has no more choices is printed once for each.
const PATIENCE = 20 * 60_000; // milliseconds, for drawing all the charts

const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const make = (tag, properties, ...children) => {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
};
const remark = (...words) => make("p", { className: "ml-remark" }, ...words);
const pause = () => new Promise((resume) => setTimeout(resume, 50));
const load = (element) =>
  new Promise((resume, fail) => {
    element.onload = resume;
    element.onerror = () => fail(new Error(`${element.src ?? element.href} did not load.`));
    document.head.append(element);
  });
const wording = (element) => element.textContent.replace(/#$/, "").trim();

// Returns a page, and then those under it in the sidebar. A model's page counts only if it has no chapter.
const pagesFrom = async (address, depth = 0, part = "") => {
  const page = new DOMParser().parseFromString(await readPage(new URL(address).pathname), "text/html");
  page.head.prepend(make("base", { href: address }));
  for (const name of ["href", "src"]) {
    for (const element of all(`:is(a, link, img, script)[${name}]`, page)) element.setAttribute(name, element[name]);
  }
  const article = page.querySelector("article.bd-article");
  if (!(article?.querySelector("h1") && page.querySelector(".bd-docs-nav"))) throw new Error(`${address} lacks a title or the sidebar.`);
  const pages = [{ address, depth, part, page, article, title: wording(article.querySelector("h1")) }];
  const under = depth ? all(".bd-sidenav a.current + details > ul > li > a", page) : all(".bd-sidenav > li > a", page);
  for (const link of under.filter(({ protocol }) => protocol === "file:")) {
    const caption = depth ? null : link.closest("ul").previousElementSibling;
    if (link.href.includes("#") || (depth && link.href.startsWith(window.runs))) continue;
    pages.push(...(await pagesFrom(link.href, depth + 1, caption?.matches(".caption") ? wording(caption) : part)));
  }
  return pages;
};

// Solutions and the answers to self-checks move to the chapter's end, so that a reader can try first.
const moveAnswers = (article) => {
  const answers = [];
  const solutions = all("details", article).filter((fold) => wording(fold.querySelector("summary")) === "Solution");
  const refer = (name, content) => {
    const answer = make("div", { className: "ml-solution" }, make("p", {}, make("b", {}, name)), ...content);
    answers.push(answer);
    return remark("See ", Object.assign(make("a", { className: "ml-paged" }, name), { leadsTo: answer }), ".");
  };
  all(".ml-self-check", article).forEach((check, number) => {
    const feedback = all(".ml-answer", check).map((option, place) => {
      const letter = `(${String.fromCharCode(97 + place)}) `;
      option.querySelector("input").replaceWith(letter);
      const reply = option.querySelector(".ml-feedback");
      reply.remove();
      return make("p", {}, letter, ...reply.childNodes);
    });
    check.append(refer(`Answer ${number + 1}`, feedback));
  });
  solutions.forEach((fold, number) => {
    fold.querySelector("summary").remove();
    fold.replaceWith(refer(`Solution ${number + 1}`, [...fold.childNodes]));
  });
  if (answers.length) article.append(make("section", {}, make("h2", {}, "Answers"), ...answers));
};

const replaceInteraction = (article) => {
  for (const part of all(".headerlink, .ml-actions, :not(.ml-browse) > .ml-csv, noscript", article)) part.remove();
  const code = all(".cell details.hide:has(.cell_input):not(:has(.cell_output))", article);
  for (const fold of code) fold.remove();
  if (code.length) article.querySelector("h1").after(remark("This chapter has more code on the website."));
  for (const part of all(".ml-activity, iframe, video, audio", article)) {
    part.replaceWith(make("p", { className: "ml-box" }, "This part is interactive. Open this chapter on the book's website to try it."));
  }
  for (const list of all(".toctree-wrapper", article)) {
    const runs = all("li", list).filter((item) => item.querySelector("a").href.startsWith(window.runs));
    // A run's title is its model's name, and then the chapter's.
    const models = runs.map((item) => wording(item).replace(/: [^:]*$/, ""));
    for (const item of runs) item.remove();
    if (runs.length) list.append(remark(`The website has a page for each of these runs: ${models.join("; ")}.`));
  }
  moveAnswers(article);
  for (const fold of all("details", article)) fold.open = true;
};

const freezeTable = (figure) => {
  const rows = Number(figure.querySelector("[role=status]").textContent.split(" ").at(-1).replaceAll(",", "")) || 0;
  const [body, next] = [figure.querySelector("tbody"), all(".ml-pages button", figure).at(-1)];
  const shown = [...body.rows];
  while (rows <= WHOLE_TABLE && next.ariaDisabled !== "true") {
    next.click();
    shown.push(...body.rows);
  }
  body.replaceChildren(...shown);
  // Where a table goes on to another page, its headings are repeated, but not a button within them.
  for (const button of all("th button", figure)) button.replaceWith(...button.childNodes);
  const folded = [...new Set(all("summary", body).map(wording))];
  for (const part of all(".ml-controls, .ml-pages, .ml-details, .ml-csv", figure)) part.remove();
  if (rows > WHOLE_TABLE) {
    figure.append(remark(`These are the first ${body.rows.length} of ${rows.toLocaleString("en")} rows. The website has them all.`));
  }
  if (folded.length) figure.append(remark(`The website also gives each row's ${folded.join(", ")}.`));
};

const freezeChart = async (figure) => {
  const menus = all("select", figure).filter((menu) => wording(menu.selectedOptions[0]) !== "All");
  const whole = menus.length === 1 && menus[0].length <= WHOLE_MENU;
  const copies = [];
  for (const choice of whole ? [...menus[0].options] : [null]) {
    if (choice && !choice.selected) {
      choice.selected = true;
      menus[0].dispatchEvent(new Event("change"));
      await pause();
    }
    const chosen = menus.map((menu) => `${wording(menu.previousSibling)}: ${wording(menu.selectedOptions[0])}. `);
    const others = menus.length && !whole ? ["The website has the other choices."] : [];
    const drawing = figure.querySelector("svg").cloneNode(true);
    copies.push(make("div", { className: "ml-drawing" }, ...(menus.length ? [remark(...chosen, ...others)] : []), drawing));
  }
  figure.replaceWith(make("figure", { className: "ml-chart" }, figure.querySelector("figcaption"), ...copies));
};

// Links lead to places in this document. One that would lead to another of the site's files becomes plain text.
const linkPages = (pages) => {
  const articles = new Map(pages.map(({ address, article }) => [address, article]));
  const links = all("body a");
  for (const link of links.filter(({ protocol }) => protocol === "file:")) {
    const article = articles.get(link.href.split("#")[0]);
    const place = link.hash && article?.querySelector(`#${CSS.escape(decodeURIComponent(link.hash.slice(1)))}`);
    const target = place?.checkVisibility?.() ? place.closest(":not(span:empty)") : article;
    // A section may begin, with nothing to see, on the page before its heading.
    link.leadsTo = target?.querySelector(":scope:is(section) > :is(h2, h3, h4, h5, h6)") ?? target;
    if (!article) link.replaceWith(...link.childNodes, link.textContent.trim() && " (on the website)");
    if (link.querySelector(".doc, .std-ref")) link.classList.add("ml-paged");
  }
  const names = new Map();
  for (const link of links.filter(({ leadsTo }) => leadsTo)) {
    if (!names.has(link.leadsTo)) names.set(link.leadsTo, `place-${names.size}`);
    link.href = `#${(link.leadsTo.id = names.get(link.leadsTo))}`;
  }
  for (const link of links.filter(({ protocol }) => protocol.startsWith("http"))) {
    if (!link.href.includes(link.textContent.replace(/^doi:/, "")) || !/[./]/.test(link.textContent)) link.after(` (${link.href})`);
  }
};

const frontMatter = (pages) => {
  const { page } = pages[0];
  const title = page.querySelector(".logo__title")?.textContent ?? pages[0].title;
  const printed = `Printed on ${new Date().toLocaleDateString("en-GB", { dateStyle: "long" })}.`;
  const note =
    "This is the printed form of a website, which also has the activities, the folded code, the long tables and a page " +
    "for each model. A remark marks each place where the website has more. To make the website, run “metaphorlib build”.";
  const credits = all(".component-author, .copyright", page).map((line) => make("p", {}, line.textContent));
  const small = make("footer", {}, make("p", {}, printed, " ", note), ...all(".extra_footer", page));
  const contents = make("nav", { className: "bd-article ml-contents" }, make("h1", {}, "Contents"));
  pages.forEach(({ part, depth, title, article }, place) => {
    if (part && part !== pages[place - 1].part) contents.append(make("p", { className: "ml-part" }, part));
    const link = make("a", { className: "ml-paged", leadsTo: article }, title);
    contents.append(make("p", { style: `margin-left: ${1.5 * Math.max(0, depth - 1)}em` }, link));
  });
  document.title = title;
  return [make("header", { className: "ml-title-page" }, make("p", {}, title), ...credits, small), contents];
};

// Returns a line for each thing that could not be drawn.
window.layOutBook = async (front, paperStyles) => {
  window.runs = new URL("runs/", front).href;
  const pages = await pagesFrom(front);
  const used = (selector, name) => [...new Set(pages.flatMap(({ page }) => all(selector, page).map((one) => one[name])))];
  Object.assign(document.documentElement, { lang: pages[0].page.documentElement.lang }).dataset.theme = "light";
  for (const href of [...used("link[rel=stylesheet]", "href"), paperStyles]) await load(make("link", { rel: "stylesheet", href }));
  const runningHeads = pages.map(({ article, title, part }, number) => {
    replaceInteraction(article);
    article.style.page = `chapter-${number}`;
    const [left, right] = [part, title].map((words) => `{ content: "${CSS.escape(words)}" }`);
    return `@page chapter-${number} { @top-left ${left} @top-right ${right} }`;
  });
  document.head.append(make("style", {}, ...runningHeads));
  document.body.append(make("main", { className: "bd-content" }, ...frontMatter(pages), ...pages.map(({ article }) => article)));

  const scripts = used("script[src]", "src");
  for (const name of ["common", "browse", "vega", "charts"]) {
    const src = scripts.find((address) => address.includes(`/_static/${name}.js`));
    if (src) await load(make("script", { src }));
  }
  const undrawn = () => all(".ml-chart:not([data-state=drawn]), .ml-browse:not(:has(table))").filter((figure) => figure.clientWidth);
  const deadline = Date.now() + PATIENCE;
  while (undrawn().some((figure) => figure.dataset.state !== "failed") && Date.now() < deadline) await pause();
  await Promise.allSettled([document.fonts.ready, ...all("img").map((picture) => picture.decode())]);
  const problems = [
    ...undrawn().map((figure) => `This chart or table did not draw: ${wording(figure.querySelector("figcaption"))}`),
    ...all("img").flatMap(({ naturalWidth, src }) => (naturalWidth ? [] : `This picture did not load: ${src}`)),
  ];
  all(".ml-browse:has(table)").forEach(freezeTable);
  for (const figure of all(".ml-chart[data-state=drawn]")) await freezeChart(figure);
  // Paper cannot scroll, so what is too wide for the page shrinks.
  for (const part of all("article :is(table, .ml-equation > math)")) {
    const share = part.parentElement.clientWidth / part.getBoundingClientRect().width;
    if (share < 0.995) part.style.zoom = share;
  }
  linkPages(pages);
  return problems;
};

window.setPageNumbers = (numbers) => {
  for (const link of all("a.ml-paged")) link.dataset.page = numbers[link.hash.slice(1)];
  // Chromium's page breaks can depend on those of its last printing, unless the layout is thrown away.
  document.body.style.display = "none";
  document.body.getBoundingClientRect();
  document.body.style.display = "";
};
