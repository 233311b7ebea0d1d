// The review widget's page. It draws what desk.py publishes, and sends back what the person does.
// widget.py puts elements.js and requests.js before it, since a widget must be one module.

const KEYS =
  "Keys: arrows move, Y yes, N no, Backspace clears, Shift+N the rest are no, " +
  "E enlarges, U undoes, Enter turns the page.";

class Page {
  constructor(model, root) {
    this.model = model;
    this.root = root;
    this.cursor = 0;
    this.style = "auto";
    this.requests = new Requests(model, (request, reply) => this.afterReply(request, reply));
    this.parts = Object.fromEntries(
      ["progress", "tags", "summary", "tabs", "tools", "grid", "footer", "large"].map((name) => [
        name,
        element("div", { class: `c2i-${name}` }),
      ]),
    );
    const { progress, tags, summary, tabs, ...rest } = this.parts;
    root.append(progress, tags, summary, tabs, this.requests.line, ...Object.values(rest));
    root.addEventListener("keydown", (event) => this.onKey(event));
    this.drawn = {};
    this.draw();
    this.goOnDescribing();
  }

  get state() {
    return this.model.get("state");
  }

  get page() {
    return this.model.get("page");
  }

  send(action, values) {
    this.requests.send(action, values);
    this.draw();
  }

  afterReply({ action }, reply) {
    if (action === "describe") this.isPaused = reply.isError;
    if (["show", "turn", "find_similar", "use_keywords"].includes(action)) this.cursor = 0;
    this.draw();
    if (["turn", "find_similar", "use_keywords", "enlarge"].includes(action)) this.focusCard();
    if (action === "show" && ["questions", "check"].includes(this.page.view)) this.focusCard();
    this.goOnDescribing();
  }

  goOnDescribing() {
    if (this.state.waiting && !this.requests.open.size && !this.isPaused) this.send("describe");
  }

  /** Redraw only the parts whose inputs have changed, so that typing and dragging go on. */
  draw() {
    const { state, page } = this;
    const { tag, tags, answers, points, yes, no, threshold, precision, reach, keyworded } = state;
    const unsaved = [...this.requests.open.values()].flatMap(({ arguments: own }) =>
      Object.keys(own.answers ?? {}),
    );
    const inputs = {
      progress: [state.photos, state.waiting, state.unreadable],
      tags: [tag, tags],
      summary: [tag, yes, no, threshold, precision, reach, keyworded, page.view],
      tabs: [page.view, Boolean(tag)],
      tools: [page.view, page.options, page.found, tag, tags, Boolean(reach?.counts)],
      grid: [page, answers, points, unsaved, tag],
      footer: [page.view, page.number, page.pages, page.cards.length, Boolean(tag)],
      large: [this.model.get("enlarged"), answers, points, unsaved],
    };
    const focused = this.root.contains(document.activeElement) && document.activeElement;
    for (const [name, values] of Object.entries(inputs)) {
      const key = JSON.stringify(values);
      if (key === this.drawn[name]) continue;
      this.drawn[name] = key;
      this.parts[name].replaceChildren(...[this[name](unsaved)].flat().filter(Boolean));
    }
    this.root.setAttribute("aria-busy", this.requests.isBusy || unsaved.length > 0);
    if (focused && !focused.isConnected) {
      const twin = this.root.querySelector(`[data-key="${CSS.escape(focused.dataset.key)}"]`);
      (twin ?? this.root).focus({ preventScroll: true });
    }
  }

  progress() {
    const { folder, photos, waiting, unreadable } = this.state;
    const ready = photos - waiting;
    return row(
      element("b", {}, folder),
      counted(photos, "photo"),
      waiting > 0 && element("progress", { max: photos, value: ready, "aria-label": "First pass" }),
      waiting > 0 && hint(`${ready} are described so far. You can start now.`),
      unreadable && hint(`Unreadable: ${unreadable}.`),
    );
  }

  tags() {
    const add = () => name.value.trim() && this.send("choose_tag", { name: name.value });
    const name = textField("New tag", "", add);
    const chip = (tag) =>
      button(tag, () => this.send("choose_tag", { name: tag }), {
        class: "c2i-chip",
        "data-key": `tag ${tag}`,
        "aria-pressed": String(tag === this.state.tag),
      });
    return row(this.state.tags.map(chip), name, button("Add tag", add));
  }

  summary() {
    const { tag, yes, no, threshold, precision, reach, keyworded } = this.state;
    if (!tag) return hint("Name a tag, and then click on its object in one or more photos.");
    const undo = button("Undo", () => this.send("undo"));
    const answered = element("span", { class: "c2i-answered" }, `${yes} yes, ${no} no.`);
    const keywords =
      keyworded > yes &&
      button(`Use the ${counted(keyworded, "photo")} with this keyword`, () =>
        this.send("use_keywords"),
      );
    if (!reach.counts) {
      const next = yes ? "Now go to Questions." : `Click on the ${tag} in a photo, or press Yes.`;
      return row(answered, this.page.view !== "doubts" && hint(next), keywords, undo);
    }
    const count = element("span", { class: "c2i-count" });
    const value = element("span");
    const showCount = (percent) => {
      count.textContent = `${reach.counts[percent]} of ${reach.of} photos would get the tag.`;
      value.textContent = `Threshold ${(percent / 100).toFixed(2)}`;
    };
    showCount(threshold);
    const slider = element("input", {
      ...{ type: "range", min: 1, max: 99, value: threshold },
      ...{ "aria-label": "Threshold", "data-key": "Threshold" },
      input: (event) => showCount(event.target.value),
      // In a notebook, the arrow keys do not move a slider by themselves.
      keydown: (event) => {
        const step = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1 }[event.key];
        if (!step) return;
        event.preventDefault();
        event.stopPropagation();
        slider.value = Number(slider.value) + step;
        for (const name of ["input", "change"]) slider.dispatchEvent(new Event(name));
      },
      // Arrow keys change it step by step, and only the last step is worth saving.
      change: (event) => {
        const percent = Number(event.target.value);
        const save = () =>
          this.requests.isBusy ? wait() : this.send("set_threshold", { percent, tag });
        const wait = () => (this.sliding = setTimeout(save, 400));
        clearTimeout(this.sliding);
        wait();
      },
    });
    return [
      row(answered, count, element("span", { class: "c2i-precision" }, precision)),
      row(element("label", {}, value, slider), keywords, undo),
    ];
  }

  tabs() {
    const { tag, hasDoubts } = this.state;
    const tab = (title, view, isOpen = true, options = {}) =>
      button(title, () => this.send("show", { view, ...options }), {
        "aria-pressed": String(view === this.page.view),
        disabled: !isOpen,
      });
    const search = () => this.send("show", { view: "search", tags: [this.state.tag] });
    return [
      hasDoubts && tab("Doubtful labels", "doubts"),
      tab("Browse", "browse"),
      tab("Questions", "questions", tag),
      tab("Check", "check", tag),
      tab("Patches", "patches", tag),
      button("Search", search, { "aria-pressed": String(this.page.view === "search") }),
      tab("Save", "save"),
    ];
  }

  tools() {
    const { view, options, found } = this.page;
    const { tag, reach } = this.state;
    if (view === "browse") return this.browsingTools();
    if (view === "search") return this.searchTools();
    if (view === "save") return this.savingTools();
    if (["check", "patches"].includes(view) && !reach.counts) {
      return hint(`There is no model of ${tag} yet. Answer yes for at least one photo.`);
    }
    const texts = {
      questions: found
        ? `Which of these show ${tag}? Red outlines speak for it, and blue ones against it.`
        : "There is nothing left to ask. Go on to Check.",
      check: found
        ? `A random sample of the photos that would get the tag. It counts once you have answered them all. ` +
          "Any other answer, strike or threshold makes the tag unchecked again."
        : "No unanswered photo would get the tag.",
      patches: `All that the model knows of ${tag}. Strike out a patch that shows something else.`,
      similar: `The photos that are most like that part of ${options.name}.`,
      doubts: `The labels of ${tag} that the tagger doubts. Your answer replaces the label.`,
    };
    return hint(texts[view]);
  }

  browsingTools() {
    const { order = "", text = "" } = this.page.options;
    const show = (changes) => this.send("show", { view: "browse", order, text, ...changes });
    const orders = { "": "By name", likeliest: "Likeliest first", answered: "Answered ones" };
    return row(
      this.state.tag && choice("Order", orders, order, (e) => show({ order: e.target.value })),
      textField("Find by file name", text, (event) => show({ text: event.target.value })),
      button("Look for new photos", () => this.send("refresh")),
      hint(this.page.found ? "" : "No photo fits."),
    );
  }

  searchTools() {
    const wanted = this.page.options.tags;
    const box = (tag) => {
      const change = (event) => {
        event.target.checked = wanted.includes(tag); // Until the kernel agrees.
        const others = wanted.filter((other) => other !== tag);
        const tags = wanted.includes(tag) ? others : [...others, tag];
        this.send("show", { view: "search", tags });
      };
      const attributes = { type: "checkbox", "data-key": `box ${tag}`, change };
      const input = element("input", { ...attributes, checked: wanted.includes(tag) });
      return element("label", {}, input, tag);
    };
    const outcome = `${counted(this.page.found, "photo")} with all the ticked tags.`;
    const meaning = this.state.tag && hint(`Yes and No are about ${this.state.tag}.`);
    return row(this.state.tags.map(box), hint(outcome), meaning);
  }

  savingTools() {
    const { modelFile, table } = this.state;
    const file = element("input", { "aria-label": "Model file", value: modelFile, size: 50 });
    const styles = {
      auto: "The sidecar it has, or photo.jpg.xmp",
      long: "photo.jpg.xmp: digiKam, darktable, Immich",
      short: "photo.xmp: Lightroom",
    };
    const write = (dry_run) => () => this.send("write_tags", { style: this.style, dry_run });
    return [
      hint(`Your answers are already saved, in ${table}.`),
      element("h4", {}, "Tags for a photo manager"),
      row(
        choice("Sidecar names", styles, this.style, (event) => (this.style = event.target.value)),
        button("Preview", write(true)),
        button("Write the tags", write(false), { class: "c2i-main" }),
      ),
      hint(
        "This writes an XMP file beside each tagged photo, and changes no photo. The model's " +
          "tags lie under the keyword c2i, and replace any that are there. c2i untag removes them.",
      ),
      element("h4", {}, "A model for other photos"),
      row(
        file,
        button("Save the model", () => this.send("save_model", { path: file.value })),
      ),
      hint("The command c2i tag takes this file. It holds small crops of some photos, and their names."),
    ];
  }

  grid(unsaved) {
    const tile = ({ name, weight, picture, side, outline }, number) =>
      element(
        "figure",
        { class: "c2i-patch" },
        element(
          "svg",
          { viewBox: `0 0 ${side} ${side}`, role: "img", "aria-label": `A patch of ${name}` },
          element("image", { href: picture, width: side, height: side }),
          mark(outline, weight > 0 ? "c2i-for" : "c2i-against"),
        ),
        element(
          "figcaption",
          { title: name },
          `${weight > 0 ? "For" : "Against"} ${Math.abs(weight).toFixed(1)}`,
          button("Strike", () => this.send("strike", { number }), { "data-key": `strike ${number}` }),
        ),
      );
    this.parts.grid.classList.toggle("c2i-dense", this.page.view === "patches");
    return [
      ...this.page.patches.map(tile),
      ...this.page.cards.map((card, place) => this.card(card, place, unsaved, false)),
    ];
  }

  card(card, place, unsaved, isLarge) {
    const { name, probability } = card;
    const { tag, answers, points } = this.state;
    const [said, picked] = [answers, points].map((own) => (Object.hasOwn(own, name) ? own[name] : null));
    const key = isLarge ? "large" : `card ${place}`;
    const onPoint = (point) =>
      tag
        ? this.send("answer", { answers: { [name]: true }, point })
        : this.send("find_similar", { name, point });
    const reply = (title, value) =>
      button(title, () => this.answer([name], said === value ? null : value), {
        ...{ class: `c2i-${title.toLowerCase()}`, "data-key": key, tabindex: -1 },
        "aria-pressed": String(said === value),
      });
    const findSimilar = () => this.send("find_similar", { name, point: picked.point });
    const small = { "data-key": key, tabindex: -1 };
    return element(
      "figure",
      {
        ...{ class: "c2i-card", tabindex: 0, "data-key": key, "data-name": name },
        "data-answer": unsaved.includes(name) ? "unsaved" : String(said),
        focusin: () => (this.cursor = place),
      },
      photo(card, picked, onPoint),
      element(
        "figcaption",
        { title: name },
        element("span", {}, name),
        probability != null && element("b", { title: "Probability" }, probability.toFixed(2)),
      ),
      !card.problem &&
        row(
          tag && [reply("Yes", true), reply("No", false)],
          button(isLarge ? "Close" : "Enlarge", () => this.enlarge(isLarge ? null : name), small),
        ),
      picked && button("Find similar", findSimilar, { ...small, class: "c2i-similar" }),
    );
  }

  footer() {
    const { view, number, pages, cards } = this.page;
    if (!cards.length) return [];
    const isAsking = ["questions", "check"].includes(view);
    const turn = (title, by, attributes) =>
      button(title, () => this.send("turn", { pages: by }), attributes);
    const paging = [
      turn("Previous", -1, { disabled: number === 1 }),
      `Page ${number} of ${pages}`,
      turn("Next", 1, { disabled: number === pages }),
    ];
    return [
      row(
        this.state.tag && button("The rest are no", () => this.answerRest(false)),
        this.state.tag && button("The rest are yes", () => this.answerRest(true)),
        isAsking ? turn("Next page", 1, { class: "c2i-main" }) : paging,
      ),
      hint(this.state.tag ? KEYS : "Click on any object to find more like it."),
    ];
  }

  large(unsaved) {
    const card = this.model.get("enlarged");
    const place = this.page.cards.findIndex(({ name }) => name === card.name);
    this.root.classList.toggle("c2i-enlarged", place >= 0);
    return place >= 0 && this.card(card, place, unsaved, true);
  }

  answer(names, value) {
    const answers = Object.fromEntries(names.map((name) => [name, value]));
    if (names.length && this.state.tag) this.send("answer", { answers });
  }

  answerRest(value) {
    const open = this.parts.grid.querySelectorAll('.c2i-card[data-answer="null"]:has(svg)');
    const names = [...open].map((card) => card.dataset.name);
    this.answer(names, value);
  }

  enlarge(name) {
    this.send("enlarge", { name });
  }

  focusCard() {
    (this.parts.large.firstChild ?? this.parts.grid.children[this.cursor])?.focus();
  }

  move(by) {
    const { cards } = this.page;
    this.cursor = Math.min(Math.max(this.cursor + by, 0), cards.length - 1);
    if (this.parts.large.firstChild) this.enlarge(cards[this.cursor].name);
    else this.focusCard();
  }

  onKey(event) {
    const card = this.page.cards[this.cursor];
    const isOurs = event.target.closest(".c2i-card") && card && !this.requests.isBusy;
    if (!isOurs || event.ctrlKey || event.metaKey || event.altKey) return;
    const isLarge = Boolean(this.parts.large.firstChild);
    const columns = getComputedStyle(this.parts.grid).gridTemplateColumns.split(" ").length;
    const reply = (value) => () => {
      this.answer([card.name], value);
      this.move(1);
    };
    const actions = {
      arrowleft: () => this.move(-1),
      arrowright: () => this.move(1),
      arrowup: () => this.move(-columns),
      arrowdown: () => this.move(columns),
      y: reply(true),
      n: event.shiftKey ? () => this.answerRest(false) : reply(false),
      backspace: () => this.answer([card.name], null),
      e: () => this.enlarge(isLarge ? null : card.name),
      escape: () => isLarge && this.enlarge(null),
      u: () => this.state.tag && this.send("undo"),
      enter: () => this.send("turn", { pages: 1 }),
    };
    const action = actions[event.key.toLowerCase()];
    if (!action) return;
    event.preventDefault();
    event.stopPropagation();
    action();
  }
}

function render({ model, el }) {
  // Without this attribute, JupyterLab takes keys such as Y for its own commands.
  const root = element("div", { class: "c2i-review", "data-lm-suppress-shortcuts": true });
  root.tabIndex = -1;
  el.append(root);
  const page = new Page(model, root);
  const draw = () => page.draw();
  const receive = (reply) => page.requests.receive(reply);
  for (const name of ["state", "page", "enlarged"]) model.on(`change:${name}`, draw);
  model.on("msg:custom", receive);
  return () => {
    page.isPaused = true;
    model.off("msg:custom", receive);
  };
}

export default { render };
