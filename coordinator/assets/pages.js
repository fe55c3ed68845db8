// What the pages do beyond HTML. Each of them also works without it.

const REFRESH_MS = 1500;
/** How far a pointer moves, in pixels, before a press is a drag and no longer a click. */
const DRAG_PX = 4;
const LEAST_SCALE = 0.65;

/** @param {string} html */
const parse = (html) => new DOMParser().parseFromString(html, "text/html");

// Forms are sent from the page, so that a refusal leaves all that was typed in place.

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!(form instanceof HTMLFormElement) || form.getAttribute("method") !== "post" || "plain" in form.dataset) return;
  event.preventDefault();
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  form.querySelector(".refusal")?.remove();
  const refusal = await send(form, event.submitter).catch(() => "The coordinator did not answer. Try again.");
  if (refusal === null) return;
  form.ariaBusy = null;
  const note = Object.assign(document.createElement("div"), { className: "refusal" });
  note.append(...parse(refusal).body.childNodes);
  form.append(note);
  note.scrollIntoView({ block: "nearest" });
});

/**
 * @param {HTMLFormElement} form
 * @param {HTMLElement | null} button
 * @returns {Promise<string | null>} why it was refused, as HTML, or null once the next page is on its way
 */
async function send(form, button) {
  const fields = new FormData(form, button);
  const pairs = [...fields].map(([name, value]) => [name, String(value)]);
  const body = form.getAttribute("enctype") ? fields : new URLSearchParams(pairs);
  const action = button?.getAttribute("formaction") ?? form.getAttribute("action") ?? location.href;
  const reply = await fetch(action, { method: "POST", body, headers: { "dimout-form": "yes" } });
  const answer = reply.headers.get("dimout-form");
  if (answer === "refused") return reply.text();
  if (!reply.ok) return `The form was not taken (status ${reply.status}).`;
  if (answer === "go") {
    const next = new URL(reply.headers.get("location") ?? "", location.href);
    // Going to the page that is open would only scroll it.
    if (next.pathname + next.search !== location.pathname + location.search) location.assign(next);
    else location.reload();
  } else {
    const page = parse(await reply.text());
    document.title = page.title;
    document.body.replaceWith(page.body);
    scrollTo(0, 0);
  }
  return null;
}

// The browser may bring a page back just as it was left.
addEventListener("pageshow", () => document.querySelectorAll("form").forEach((form) => (form.ariaBusy = null)));

document.addEventListener("change", ({ target }) => {
  if (target instanceof HTMLSelectElement && target.form?.matches(".filters")) target.form.requestSubmit();
});

document.addEventListener("keydown", (event) => {
  const isTyping = event.target instanceof Element && event.target.matches("input, textarea, select");
  if (event.key !== "/" || isTyping || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  document.getElementById("search-all")?.focus();
});

// A page that shows something running is fetched again, and only what differs is changed.

async function refresh() {
  const main = document.querySelector("main[data-live]");
  if (main && !document.hidden) {
    const reply = await fetch(location.href, { headers: { "dimout-form": "no" } }).catch(() => null);
    const fresh = reply?.ok ? parse(await reply.text()).querySelector("main") : null;
    if (fresh) morph(main, fresh);
    main.toggleAttribute("data-stale", !fresh);
  }
  setTimeout(refresh, REFRESH_MS);
}
setTimeout(refresh, REFRESH_MS);

/**
 * Makes `old` like `fresh`. Focus, opened details and typed text stay.
 * @param {ChildNode} old
 * @param {ChildNode} fresh
 */
function morph(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (!(old instanceof Element && fresh instanceof Element) || old.tagName !== fresh.tagName) {
    return old.replaceWith(fresh);
  }
  // What was typed for one thing must never be sent for another.
  if (old instanceof HTMLFormElement) return purpose(old) === purpose(fresh) ? undefined : old.replaceWith(fresh);
  for (const { name } of [...old.attributes]) if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  const olds = [...old.childNodes];
  for (const child of [...fresh.childNodes]) {
    const twin = olds.shift();
    if (twin) morph(twin, child);
    else old.append(child);
  }
  olds.forEach((left) => left.remove());
}

/** @param {Element} form */
function purpose(form) {
  const fixed = [...form.querySelectorAll("[type=hidden]:not([name='shown:drawn']), [type=checkbox], button")];
  return [form.getAttribute("action"), ...fixed.map((field) => field.outerHTML)].join();
}

// A graph is panned by dragging, and zoomed by the wheel, its buttons and the keys.

document.querySelectorAll(".graph").forEach((frame) => {
  const picture = frame.querySelector("svg");
  if (!picture || !(frame instanceof HTMLElement)) return;
  const view = picture.viewBox.baseVal;
  const whole = { x: view.x, y: view.y, width: view.width, height: view.height };
  const unitsPerPixel = () => 1 / (picture.getScreenCTM()?.a ?? 1);

  /** @param {number} right @param {number} down in pixels */
  const pan = (right, down) => {
    const units = unitsPerPixel();
    Object.assign(view, { x: view.x - right * units, y: view.y - down * units });
  };
  /** @param {number} factor @param {{x: number, y: number}} at the point that stays where it is */
  const zoom = (factor, at = { x: view.x + view.width / 2, y: view.y + view.height / 2 }) => {
    const scale = Math.min(Math.max(view.width / factor, 200), whole.width * 4) / view.width;
    const [x, y] = [at.x - (at.x - view.x) * scale, at.y - (at.y - view.y) * scale];
    Object.assign(view, { x, y, width: view.width * scale, height: view.height * scale });
  };
  /** @type {Record<string, (() => unknown) | undefined>} */
  const moves = {
    "+": () => zoom(1.3), "=": () => zoom(1.3), "-": () => zoom(1 / 1.3), "0": () => Object.assign(view, whole),
    ArrowLeft: () => pan(60, 0), ArrowRight: () => pan(-60, 0), ArrowUp: () => pan(0, 60), ArrowDown: () => pan(0, -60),
  };

  // What would be too small to read opens on its centre. "Fit" shows it all.
  const centre = picture.querySelector(".centre")?.getBoundingClientRect();
  if (centre && unitsPerPixel() > 1 / LEAST_SCALE) {
    const box = picture.getBoundingClientRect();
    pan(box.x + box.width / 2 - centre.x - centre.width / 2, box.y + box.height / 2 - centre.y - centre.height / 2);
    zoom(unitsPerPixel() * LEAST_SCALE);
  }

  frame.querySelectorAll("button").forEach((button) => {
    button.hidden = false;
    button.addEventListener("click", () => moves[button.value]?.());
  });
  frame.addEventListener("keydown", (event) => {
    const move = event.ctrlKey || event.metaKey || event.altKey ? undefined : moves[event.key];
    if (move) event.preventDefault();
    move?.();
  });
  picture.addEventListener("wheel", (event) => {
    // A plain wheel scrolls the page, until the graph is clicked.
    if (!event.ctrlKey && !frame.matches(":focus-within")) return;
    event.preventDefault();
    const at = new DOMPoint(event.clientX, event.clientY).matrixTransform(picture.getScreenCTM()?.inverse());
    zoom(Math.exp(-event.deltaY / 400), at);
  });

  /** @type {PointerEvent | null} */
  let last = null;
  picture.addEventListener("dragstart", (event) => event.preventDefault());
  picture.addEventListener("pointerdown", (event) => (last = event));
  picture.addEventListener("pointermove", (event) => {
    if (!last || !event.buttons) return void (last = null);
    const [right, down] = [event.clientX - last.clientX, event.clientY - last.clientY];
    if (!picture.hasPointerCapture(event.pointerId) && Math.hypot(right, down) < DRAG_PX) return;
    // Once it is captured, the release follows no link.
    picture.setPointerCapture(event.pointerId);
    pan(right, down);
    last = event;
  });
});
