// A prebuilt JupyterLab extension. It imports nothing, so it needs no bundler.
//
// JupyterLab calls the section "The score" #The-score, where GitHub and the site call it #the-score.
// This gives each heading that second name too, so that one link serves all three.

(() => {
  const HEADINGS = ".jp-RenderedMarkdown :is(h1, h2, h3, h4, h5, h6):not(:has(.c2i-section))";

  function nameHeadings(parent) {
    for (const heading of parent.querySelectorAll(HEADINGS)) {
      const anchor = Object.assign(document.createElement("span"), { className: "c2i-section" });
      const name = heading.textContent.toLowerCase().replace(/[^\p{L}\p{N}_ -]/gu, "").replaceAll(" ", "-");
      anchor.id = anchor.dataset.jupyterId = name; // A setting decides which of the two JupyterLab seeks.
      heading.prepend(anchor);
    }
  }

  // JupyterLab would take the first section of that name in any tab, even a hidden one.
  function followWithinPage(event) {
    const link = event.target.closest("a[href^='#']");
    const page = link?.closest(".jp-Document");
    const section = page?.querySelector(`.c2i-section[id="${CSS.escape(link.hash.slice(1))}"]`);
    if (!section) return;
    event.preventDefault();
    event.stopPropagation();
    section.scrollIntoView();
  }

  function activate() {
    const observer = new MutationObserver((changes) => new Set(changes.map((own) => own.target)).forEach(nameHeadings));
    observer.observe(document.body, { childList: true, subtree: true });
    document.addEventListener("click", followWithinPage, true);
  }

  const plugin = { id: "c2i-sections:plugin", autoStart: true, activate };
  window._JUPYTERLAB ??= {};
  window._JUPYTERLAB["c2i-sections"] = { init() {}, get: async () => () => ({ __esModule: true, default: plugin }) };
})();
