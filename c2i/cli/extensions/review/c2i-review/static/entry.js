// A prebuilt JupyterLab extension, which only `c2i review` loads. It imports nothing, so it needs no bundler.

(() => {
  const STYLE = `
    .c2i-application :is(.jp-CodeCell .jp-Cell-inputWrapper, .jp-InputPrompt, .jp-OutputPrompt, .jp-Collapser,
      .jp-OutputArea-promptOverlay, .jp-cell-toolbar, .jp-Notebook-footer) { display: none !important; }
    .c2i-application .jp-Cell { padding-block: 0; }`;

  function run(app, notebook) {
    const { sessionContext } = notebook;
    let isDue = true;
    const runIfDue = async () => {
      const kernel = sessionContext.session?.kernel;
      if (!isDue || kernel?.status !== "idle" || kernel.connectionStatus !== "connected") return;
      isDue = false;
      app.shell.activateById(notebook.id);
      await app.commands.execute("notebook:run-all-cells", { activate: false });
      await notebook.context.save(); // Or else leaving the page would warn of unsaved changes.
    };
    sessionContext.kernelChanged.connect(() => (isDue = true));
    sessionContext.statusChanged.connect((_, status) => {
      isDue ||= status.endsWith("restarting");
      runIfDue();
    });
    sessionContext.connectionStatusChanged.connect(runIfDue);
    Promise.all([notebook.context.ready, notebook.revealed, sessionContext.ready]).then(runIfDue);
  }

  function openManualBeside(app, notebook) {
    const open = (event) => {
      const path = event.target.closest("a")?.getAttribute("href")?.match(/c2i-manual\/.*\.md/)?.[0];
      if (!path) return;
      event.preventDefault();
      event.stopPropagation();
      app.commands.execute("markdownviewer:open", { path, options: { mode: "split-right", ref: notebook.id } });
    };
    notebook.node.addEventListener("click", open, true);
  }

  async function activate(app) {
    document.head.append(Object.assign(document.createElement("style"), { textContent: STYLE }));
    await app.restored;
    const notebook = await app.commands.execute("docmanager:open", { path: "review.ipynb" });
    app.shell.collapseLeft();
    notebook.toolbar.hide();
    notebook.addClass("c2i-application");
    openManualBeside(app, notebook);
    run(app, notebook);
  }

  const plugin = { id: "c2i-review:plugin", autoStart: true, activate: (app) => void activate(app) };
  window._JUPYTERLAB ??= {};
  window._JUPYTERLAB["c2i-review"] = { init() {}, get: async () => () => ({ __esModule: true, default: plugin }) };
})();
