// Counts down from the seconds that the server gave, so that a wrong clock here does not matter.
(() => {
  const deadlines = new WeakMap();
  const pad = (number) => String(number).padStart(2, "0");

  function text(seconds) {
    if (seconds <= 0) return "Due to stop";
    const minutes = Math.floor(seconds / 60);
    if (minutes >= 60) return `Stops in ${Math.floor(minutes / 60)}h ${pad(minutes % 60)}m`;
    return minutes ? `Stops in ${minutes}m ${pad(seconds % 60)}s` : `Stops in ${seconds}s`;
  }

  function tick() {
    for (const element of document.querySelectorAll(".countdown")) {
      if (!deadlines.has(element)) deadlines.set(element, Date.now() + element.dataset.seconds * 1000);
      element.textContent = text(Math.round((deadlines.get(element) - Date.now()) / 1000));
    }
  }

  tick();
  setInterval(tick, 1000);
})();
