// A panel's picture, with a button over each part that can be clicked.

const NO_KERNEL =
  "The kernel has stopped or cannot be reached, so this widget no longer responds. " +
  "To use it again, run the notebook's cells.";
const LAST_STATES = ["dead", "restarting", "autorestarting", "terminating"];

function showPicture(model, image) {
  URL.revokeObjectURL(image.src);
  const type = `image/${model.get("format")}`;
  image.src = URL.createObjectURL(new Blob([model.get("value")], { type }));
  image.alt = model.get("description");
}

function showTargets(model, frame) {
  const focused = frame.querySelector("button:focus")?.title;
  frame.querySelectorAll("button").forEach((button) => button.remove());
  for (const [title, shares] of Object.entries(model.get("targets"))) {
    const button = Object.assign(document.createElement("button"), { title, ariaLabel: title });
    const [left, top, width, height] = shares.map((share) => `${100 * share}%`);
    Object.assign(button.style, { left, top, width, height });
    button.onclick = () => model.send({ title });
    frame.append(button);
    if (title === focused) button.focus({ preventScroll: true });
  }
}

/** Lock the panel and say why while its kernel is away. Returns a function that stops watching. */
function watchKernel(kernel, picture) {
  const notice = Object.assign(document.createElement("p"), { role: "alert", textContent: NO_KERNEL });
  notice.className = "c2i-no-kernel";
  let isGone = false;
  const check = (_, state) => {
    isGone ||= LAST_STATES.includes(state);
    const isAway = isGone || kernel.connectionStatus !== "connected";
    const panel = picture.closest(".c2i-panel");
    panel?.querySelectorAll(".c2i-controls, button").forEach((part) => (part.inert = isAway));
    if (isAway) panel?.prepend(notice);
    else notice.remove();
  };
  const signals = kernel ? [kernel.statusChanged, kernel.connectionStatusChanged] : [];
  signals.forEach((signal) => signal.connect(check));
  return () => signals.forEach((signal) => signal.disconnect(check));
}

function render({ model, el }) {
  const frame = Object.assign(document.createElement("div"), { className: "c2i-picture" });
  const image = frame.appendChild(document.createElement("img"));
  el.append(frame);
  const redraw = () => {
    showPicture(model, image);
    showTargets(model, frame);
  };
  redraw();
  model.on("change:value", redraw);
  model.on("change:targets", () => showTargets(model, frame));
  const stopWatching = watchKernel(model.widget_manager?.kernel, frame);
  return () => {
    stopWatching();
    URL.revokeObjectURL(image.src);
  };
}

export default { render };
