// Makes a node equal to its fresh copy in place. Replacing it would lose the keyboard's focus, the
// scroll position of the log, and a tap that is under way.
function patch(node, fresh) {
  if (node.isEqualNode(fresh)) return;
  if (node.nodeType !== Node.ELEMENT_NODE || identity(node) !== identity(fresh)) return node.replaceWith(fresh);
  for (const { name } of [...node.attributes]) if (!fresh.hasAttribute(name)) node.removeAttribute(name);
  for (const { name, value } of fresh.attributes) node.setAttribute(name, value);
  // Each fresh child takes the first old one of its kind, and those that were passed over go.
  let next = node.firstChild;
  for (const child of [...fresh.childNodes]) {
    let match = next;
    while (match && child.nodeType === Node.ELEMENT_NODE && identity(match) !== identity(child)) match = match.nextSibling;
    if (!match || identity(match) !== identity(child)) {
      node.insertBefore(child, next);
      continue;
    }
    while (next !== match) next = removeAndAdvance(next);
    next = match.nextSibling;
    patch(match, child);
  }
  while (next) next = removeAndAdvance(next);
}

// A link's target is part of what it is, so that a focused button never turns into another.
function identity(node) {
  return [node.nodeName, node.id, node.getAttribute?.("href")].join();
}

function removeAndAdvance(node) {
  const next = node.nextSibling;
  node.remove();
  return next;
}

(async () => {
  while (document.querySelector("main[data-live]")) {
    await new Promise((resolve) => setTimeout(resolve, 2000));
    if (document.hidden || !getSelection().isCollapsed) continue;
    try {
      const reply = await fetch(location.href, { signal: AbortSignal.timeout(10000) });
      if (reply.status >= 500) throw new Error(reply.statusText);
      const fresh = new DOMParser().parseFromString(await reply.text(), "text/html");
      patch(document.querySelector("main"), fresh.querySelector("main"));
      document.title = fresh.title;
      document.body.classList.remove("stale");
    } catch {
      document.body.classList.add("stale");
    }
  }
})();
