// The review widget's page. It draws what controller.py publishes, and sends back what the person does.
// widget.py puts the other scripts before it, since a widget must be one module.

const KEYS =
  "Keys: arrows move, Y yes, N no, Backspace clears, Shift+N the rest are no, " +
  "E enlarges, U undoes, Shift+U redoes, Enter turns the page.";

const OUTLINES = "Red outlines speak for it, and blue ones against it.";

class Page {
  constructor(model, root) {
    this.model = model;
    this.root = root;
    this.cursor = 0;
    this.style = "auto";
    this.requests = new Requests(model, (request, reply) => this.afterReply(request, reply));
    this.tagBar = new TagBar(this);
    this.typedAhead = [];
    const names = ["progress", "tags", "editing", "summary", "tabs", "tools", "grid", "large", "footer", "advice"];
    this.parts = Object.fromEntries(names.map((name) => [name, element("div", { class: `c2i-${name}` })]));
    const { advice, ...rest } = this.parts;
    // It stays in view, however far the page is scrolled.
    root.append(...Object.values(rest), element("div", { class: "c2i-bar" }, advice, this.requests.line));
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
    if (["start", "refresh"].includes(action)) this.isPaused = false;
    const isNewPage = ["show", "turn", "find_similar", "use_keywords", "start"].includes(action);
    if (isNewPage) this.cursor = 0;
    if (["choose_tag", "rename", "remove", "start"].includes(action) && !reply.isError) this.tagBar.reset();
    const undone = this.page.cards.findIndex(({ name }) => name === this.state.focus);
    const isUndone = ["undo", "redo"].includes(action) && undone >= 0;
    this.draw();
    if (isUndone) this.cursor = undone;
    const isAsking = ["questions", "check"].includes(this.page.view);
    if (isUndone || action === "enlarge" || (isNewPage && (isAsking || action !== "show"))) this.focusCard();
    // Keys that were typed during an undo are meant for the photo that it returns to.
    if (["undo", "redo"].includes(action) && !isUndone) this.typedAhead = [];
    while (this.typedAhead.length && !this.requests.isBusy) this.typedAhead.shift()();
    this.goOnDescribing();
  }

  goOnDescribing() {
    const isIdle = !this.requests.open.size && !this.isPaused && !this.requests.isGone;
    if (this.state.isWorking && isIdle) this.send("describe");
  }

  /** Redraw only the parts whose inputs have changed, so that typing and dragging go on. */
  draw() {
    const { state, page } = this;
    const { tag, tags, answers, points, yes, no, threshold, precision, reach, keyworded } = state;
    const { start, leftOut, saved } = state;
    const { mode } = this.tagBar;
    const isSearching = state.searches.some(([own]) => own === tag);
    const unsaved = [...this.requests.open.values()].flatMap(({ arguments: own }) =>
      Object.keys(own.answers ?? {}),
    );
    const inputs = {
      progress: [state.photos, state.waiting, state.searches, state.unreadable, state.skipped],
      tags: [tag, tags, leftOut, state.removed, mode.isEditing],
      editing: [tag, mode, start, isSearching, Boolean(reach?.counts), yes + no, page.view === "doubts"],
      summary: [tag, yes, no, threshold, precision, reach, keyworded, page.view, start?.isFound],
      tabs: [page.view, Boolean(tag)],
      tools: [page.view, page.options, page.found, tag, saved, leftOut, Boolean(reach?.counts)],
      grid: [page, answers, points, unsaved, tag],
      footer: [page.view, page.number, page.pages, page.cards.length, Boolean(tag)],
      advice: [page.isEnough, page.found],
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
    const { folder, photos, waiting, searches, unreadable, skipped } = this.state;
    const ready = photos - waiting;
    return row(
      element("b", {}, folder),
      counted(photos, "photo"),
      waiting > 0 && element("progress", { max: photos, value: ready, "aria-label": "First pass" }),
      waiting > 0 && hint(`${ready} are described so far. You can start now.`),
      searches.slice(0, 1).flatMap(([tag, value, max]) => [
        element("progress", { max, value, "aria-label": "Search" }),
        hint(`Searched ${value} of ${max} photos for ${tag}.`),
      ]),
      unreadable && hint(unreadable),
      skipped && hint(`Left out: ${skipped}.`),
    );
  }

  tags() {
    return this.tagBar.tags();
  }

  editing() {
    return this.tagBar.editing();
  }

  summary() {
    return this.tagBar.summary();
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
      return hint(`There is no model of ${tag} yet. Find it by words, or answer yes for a photo.`);
    }
    const texts = {
      questions: found
        ? `Which of these show ${tag}? ` + (reach?.counts ? OUTLINES : "No photo gets the tag until one has a yes.")
        : "There is nothing left to ask.",
      check: found
        ? `A random sample of the photos that would get the tag. It counts once you have answered them all. ` +
          "Any other answer, strike or threshold makes the tag unchecked again."
        : "There is nothing left to check: no unanswered photo would get the tag.",
      patches: 
        `All that the model knows of ${tag}. Strike out a patch that counts for it but shows something else. ` +
        "Those that count against it should show other things.",
      similar: `The photos that are most like that part of ${options.name}.`,
      doubts: found
        ? `Do these photos show ${tag}? The tagger doubts their labels, and your answer replaces the label.`
        : "No doubtful label is left to answer.",
    };
    return hint(texts[view]);
  }

  browsingTools() {
    const { order = "", text = "" } = this.page.options;
    const show = (changes) => this.send("show", { view: "browse", order, text, ...changes });
    const orders = {
      ...{ "": "By name", likeliest: "Likeliest first" },
      ...{ answered: "Answered ones", yes: "Answered yes", no: "Answered no" },
    };
    return row(
      this.state.tag && choice("Order", orders, order, (e) => show({ order: e.target.value })),
      textField("Find by file name", text, (event) => show({ text: event.target.value })),
      button("Look for new photos", () => this.send("refresh")),
      hint(this.page.found ? "" : "No photo fits."),
    );
  }

  searchTools() {
    const wanted = this.page.options.tags;
    const toggled = (tag) => (wanted.includes(tag) ? wanted.filter((own) => own !== tag) : [...wanted, tag]);
    const box = (tag) =>
      checkbox(tag, wanted.includes(tag), () => this.send("show", { view: "search", tags: toggled(tag) }));
    const outcome = `${counted(this.page.found, "photo")} with all the ticked tags.`;
    const meaning = this.state.tag && hint(`Yes and No are about ${this.state.tag}.`);
    return row(this.state.saved.map(box), hint(outcome), meaning);
  }

  savingTools() {
    const { modelFile, table, saved, leftOut } = this.state;
    const box = (tag) => {
      const isWritten = !leftOut.includes(tag);
      return checkbox(tag, isWritten, () => this.send("leave_out", { tag, is_left_out: isWritten }));
    };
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
      row("Write:", saved.map(box)),
      row(
        choice("Sidecar names", styles, this.style, (event) => (this.style = event.target.value)),
        button("Preview", write(true)),
        button("Write the tags", write(false), { class: "c2i-main" }),
      ),
      hint(
        "This writes an XMP file beside each tagged photo, and changes no photo. Your yeses become ordinary " +
          "keywords. The model's tags lie under the keyword c2i, and replace any that are there; c2i untag " +
          "removes those. Of a tag that is not ticked, all that c2i wrote is taken out again.",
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
    const tile = ({ name, weight, picture, side, outline, isGuess }, number) =>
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
          `${weight > 0 ? "For" : "Against"} ${Math.abs(weight).toFixed(1)}${isGuess ? ", guess" : ""}`,
          onceButton("Strike", () => this.send("strike", { number }), { "data-key": `strike ${number}` }),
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
    const { view } = this.page;
    const isPicking = view !== "doubts" && (isLarge || ["browse", "similar"].includes(view));
    const onPoint = (point) => {
      if (!isPicking) this.enlarge(isLarge ? null : name);
      else if (tag) this.send("answer", { answers: { [name]: true }, point });
      else this.send("find_similar", { name, point });
    };
    const reply = (title, value) =>
      onceButton(title, () => this.answer([name], value), {
        ...{ class: `c2i-${title.toLowerCase()}`, "data-key": key, tabindex: -1 },
        "aria-pressed": String(said === value),
      });
    const findSimilar = () => this.send("find_similar", { name, point: picked.point });
    const small = { "data-key": key, tabindex: -1 };
    return element(
      "figure",
      {
        ...{ class: isPicking ? "c2i-card c2i-picking" : "c2i-card", tabindex: 0, "data-key": key, "data-name": name },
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
      card.label != null && hint(card.label ? `Now labelled ${tag}.` : `Now not labelled ${tag}.`),
      !card.problem &&
        row(
          tag && [reply("Yes", true), reply("No", false)],
          button(isLarge ? "Close" : "Enlarge", () => this.enlarge(isLarge ? null : name), small),
          said != null && onceButton("Clear", () => this.answer([name], null), small),
        ),
      picked && button("Find similar", findSimilar, { ...small, class: "c2i-similar" }),
    );
  }

  footer() {
    const { view, number, pages, cards } = this.page;
    if (!cards.length) return [];
    const isAsking = ["questions", "check"].includes(view);
    const turn = (title, by, attributes) =>
      (isAsking ? onceButton : button)(title, () => this.send("turn", { pages: by }), attributes);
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

  advice() {
    const text = "More questions are unlikely to help: the model is sure of nearly every photo.";
    return this.page.isEnough && this.page.found > 0 && element("p", {}, text);
  }

  large(unsaved) {
    const card = this.model.get("enlarged");
    const place = this.page.cards.findIndex(({ name }) => name === card.name);
    this.root.classList.toggle("c2i-enlarged", place >= 0);
    return place >= 0 && this.card(card, place, unsaved, true);
  }

  answer(names, value) {
    // Saying the same again would only add a step to undo.
    const said = new Map(Object.entries(this.state.answers));
    for (const request of this.requests.open.values()) {
      for (const pair of Object.entries(request.arguments.answers ?? {})) said.set(...pair);
    }
    const changed = names.filter((name) => (said.get(name) ?? null) !== value);
    const answers = Object.fromEntries(changed.map((name) => [name, value]));
    if (changed.length && this.state.tag) this.send("answer", { answers });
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
    if (!event.target.closest(".c2i-card") || event.ctrlKey || event.metaKey || event.altKey) return;
    const key = event.key.toLowerCase();
    if (!Object.hasOwn(this.keyActions(false), key)) return;
    event.preventDefault();
    event.stopPropagation();
    const act = () => this.page.cards[this.cursor] && this.keyActions(event.shiftKey)[key]();
    if (this.requests.has("undo", "redo", "enlarge")) this.typedAhead.push(act);
    else if (!this.requests.isBusy) act();
  }

  keyActions(isShifted) {
    const card = this.page.cards[this.cursor];
    const isLarge = Boolean(this.parts.large.firstChild);
    const columns = getComputedStyle(this.parts.grid).gridTemplateColumns.split(" ").length;
    const reply = (value) => () => {
      this.answer([card.name], value);
      this.move(1);
    };
    return {
      arrowleft: () => this.move(-1),
      arrowright: () => this.move(1),
      arrowup: () => this.move(-columns),
      arrowdown: () => this.move(columns),
      y: reply(true),
      n: isShifted ? () => this.answerRest(false) : reply(false),
      backspace: () => this.answer([card.name], null),
      e: () => this.enlarge(isLarge ? null : card.name),
      escape: () => isLarge && this.enlarge(null),
      u: () => this.state.tag && this.send(isShifted ? "redo" : "undo"),
      enter: () => this.send("turn", { pages: 1 }),
    };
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
    page.requests.close();
    model.off("msg:custom", receive);
  };
}

export default { render };
