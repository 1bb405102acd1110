// The log stays at its end unless the reader has scrolled up, and never grows past what a tab can hold.
const log = document.getElementById("log");
const MOST_CHARACTERS = 600_000;

if (log) {
  let following = true;
  log.addEventListener("scroll", () => {
    following = log.scrollHeight - log.scrollTop - log.clientHeight < 40;
  });
  new MutationObserver(() => {
    let excess = log.textContent.length - MOST_CHARACTERS;
    while (excess > 0 && log.children.length > 2) {
      excess -= log.firstChild.textContent.length;
      log.firstChild.remove();
    }
    if (following) log.scrollTop = log.scrollHeight;
  }).observe(log, { childList: true });
  log.scrollTop = log.scrollHeight;
}
