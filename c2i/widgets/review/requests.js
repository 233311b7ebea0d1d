// Talking to the kernel.

const SILENCE_MS = 20000;
const NO_KERNEL =
  "The kernel does not answer, so nothing more can be saved. If it was restarted, run the cells again. " +
  "Every answer that shows as given is saved.";

/** The requests that the kernel has yet to answer, and the line that says how they went. */
class Requests {
  constructor(model, onReply) {
    this.model = model;
    this.onReply = onReply;
    this.open = new Map();
    this.line = element("p", { class: "c2i-status", role: "status" });
    // JupyterLab knows at once when the kernel has gone. Elsewhere only its silence tells.
    this.kernel = model.widget_manager?.kernel;
    this.kernel?.statusChanged.connect(this.onKernel, this);
    this.kernel?.connectionStatusChanged.connect(this.onKernel, this);
  }

  onKernel(_, status) {
    this.isGone ||= ["dead", "restarting", "autorestarting", "terminating"].includes(status);
    const isCutOff = this.isGone || this.kernel.connectionStatus !== "connected";
    if (isCutOff) this.tellSilence();
    else if (status === "connected" && this.isSilent) this.tell("");
  }

  tellSilence() {
    this.tell(NO_KERNEL, true);
    this.isSilent = true;
  }

  close() {
    clearTimeout(this.timer);
    this.kernel?.statusChanged.disconnect(this.onKernel, this);
    this.kernel?.connectionStatusChanged.disconnect(this.onKernel, this);
  }

  has(...actions) {
    return [...this.open.values()].some(({ action }) => actions.includes(action));
  }

  /** Whether the page is about to change, so that a click would mean something else. */
  get isBusy() {
    return [...this.open.values()].some(({ action }) => !["answer", "describe"].includes(action));
  }

  send(action, values = {}) {
    if (this.isGone) return this.tellSilence();
    if (this.isBusy) return;
    const request = { id: Math.random(), action, arguments: values };
    this.open.set(request.id, request);
    if (action !== "describe") this.tell(action === "answer" ? "Saving…" : "Working…");
    this.listen();
    try {
      this.model.send(request);
    } catch {
      this.open.delete(request.id);
      this.tell(NO_KERNEL, true);
    }
  }

  receive(reply) {
    this.listen();
    if (reply.progress) return this.isBusy && this.tell(reply.progress);
    const request = this.open.get(reply.id);
    if (!this.open.delete(reply.id)) return;
    const isQuiet = request.action === "describe" && !reply.text;
    // An error stays in view while the answers that were already under way come back.
    const wouldHideError = this.isError && !this.isSilent && !reply.text;
    if (!(isQuiet || wouldHideError) || this.isSilent) this.tell(reply.text, reply.isError);
    this.onReply(request, reply);
  }

  listen() {
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.open.size && this.tellSilence(), SILENCE_MS);
  }

  tell(text, isError = false) {
    Object.assign(this, { isError, isSilent: false });
    this.line.textContent = text;
    this.line.classList.toggle("c2i-error", isError);
  }
}
