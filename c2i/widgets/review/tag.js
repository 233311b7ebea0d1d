// The top of the page: the tags, and how the chosen one is started, doing and changed.

const DOWNLOAD =
  "Searching by words needs the network SigLIP 2. It is downloaded once from the Hugging Face hub, " +
  "and takes 1.5 GB. No photo leaves this computer, and everything else works without it.";

class TagBar {
  constructor(page) {
    this.page = page;
    this.reset();
  }

  get state() {
    return this.page.state;
  }

  send(action, values) {
    this.page.send(action, values);
  }

  reset() {
    this.mode = { isEditing: false, isRemoving: false, download: null };
  }

  set(changes) {
    this.mode = { ...this.mode, ...changes };
    this.page.draw();
  }

  tags() {
    const { tags, tag, leftOut, removed } = this.state;
    const add = () => name.value.trim() && this.send("choose_tag", { name: name.value });
    const name = textField("New tag", "", add);
    const chip = (own) =>
      button(own, () => this.send("choose_tag", { name: own }), {
        class: leftOut.includes(own) ? "c2i-chip c2i-left-out" : "c2i-chip",
        title: leftOut.includes(own) && "Left out of the sidecars",
        "data-key": `tag ${own}`,
        "aria-pressed": String(own === tag),
      });
    const edit = () => this.set({ isEditing: !this.mode.isEditing, isRemoving: false });
    return row(
      tags.map(chip),
      name,
      button("Add tag", add),
      tag && button("Change this tag", edit, { "aria-expanded": String(this.mode.isEditing) }),
      removed.map((own) => onceButton(`Bring back ${own}`, () => this.send("restore", { name: own }))),
    );
  }

  editing() {
    const { tag, yes, no, start, reach } = this.state;
    if (!tag) return [];
    const isNew = !reach.counts && !yes && this.page.page.view !== "doubts";
    if (!this.mode.isEditing) return (isNew || (start && !start.isFound && !yes)) && this.starting();
    const rename = () => this.send("rename", { name: name.value });
    const name = textField("Name of the tag", tag, rename);
    const confirmation = [
      `Remove ${tag} and its ${counted(yes + no, "answer")}?`,
      button("Keep it", () => this.set({ isRemoving: false })),
      onceButton("Remove it", () => this.send("remove")),
    ];
    const remove = button("Remove", () => this.set({ isRemoving: true }));
    return [row(name, button("Rename", rename), this.mode.isRemoving ? confirmation : remove), ...this.starting()];
  }

  starting() {
    const { tag, start, needsDownload, searches } = this.state;
    const { download } = this.mode;
    if (download) {
      const agree = () => this.send("start", { ...download, may_download: true });
      const buttons = [
        button("Not now", () => this.set({ download: null })),
        onceButton("Download and search", agree, { class: "c2i-main" }),
      ];
      return [hint(DOWNLOAD), row(buttons)];
    }
    const search = (is_more) => () => {
      const values = { description: words.value, is_more };
      if (needsDownload) this.set({ download: values });
      else this.send("start", values);
    };
    const words = textField("What the photos show", start?.description ?? tag, search(false));
    const isSearching = searches.some(([own]) => own === tag);
    const outcome = start && !isSearching && element("b", {}, start.outcome);
    const more = outcome && start.more && button(`Search ${start.more} photos`, search(true));
    const label = element("label", {}, "Photos that show", words);
    return [row(label, button("Find by words", search(false), { class: !start && "c2i-main" }), outcome, more)];
  }

  summary() {
    const { tag, yes, no, threshold, precision, reach, keyworded, start } = this.state;
    if (!tag) return hint("Name a tag. Then find it by words, or click on its object in a photo.");
    const answered = element("span", { class: "c2i-answered" }, `${yes} yes, ${no} no.`);
    const steps = [onceButton("Undo", () => this.send("undo")), onceButton("Redo", () => this.send("redo"))];
    const use = () => this.send("use_keywords");
    const keywords = keyworded > 0 && button(`Use the ${counted(keyworded, "photo")} with this keyword`, use);
    if (!reach.counts) {
      const byClick = `Or click on an example under Browse.`;
      const next = this.page.page.view !== "doubts" && hint(yes ? "Now go to Questions." : byClick);
      return row(answered, next, steps, keywords);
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
          this.page.requests.isBusy ? wait() : this.send("set_threshold", { percent, tag });
        const wait = () => (this.sliding = setTimeout(save, 400));
        clearTimeout(this.sliding);
        wait();
      },
    });
    const isGuessed = start?.isFound && !yes && !no && hint("So far it rests on guesses alone.");
    return [
      row(answered, count, element("span", { class: "c2i-precision" }, precision), isGuessed),
      row(element("label", {}, value, slider), steps, keywords),
    ];
  }
}
