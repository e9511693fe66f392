// Swaps in a fresh copy of the page, which keeps the scroll position that a reload would lose.
(async () => {
  while (document.querySelector("main[data-live]")) {
    await new Promise((resolve) => setTimeout(resolve, 2000));
    if (document.hidden || !getSelection().isCollapsed) continue;
    try {
      const reply = await fetch(location.href);
      const fresh = new DOMParser().parseFromString(await reply.text(), "text/html");
      if (reply.status >= 500) throw new Error(reply.statusText);
      document.querySelector("main").replaceWith(fresh.querySelector("main"));
      document.title = fresh.title;
      document.body.classList.remove("stale");
    } catch {
      document.body.classList.add("stale");
    }
  }
})();
