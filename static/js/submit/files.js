// The attached files, by path. One that is kept from an earlier job is on the server, and null here.
import { element } from "./fields.js";

export function createFiles(section, kept, limits, { changed, useAsWorkdir, refuse }) {
  let files = new Map(kept.map((path) => [path, null]));
  const bytesOf = (some) => [...some].reduce((sum, file) => sum + (file?.size ?? 0), 0);

  for (const input of section.querySelectorAll("input[type=file]")) {
    input.addEventListener("change", () => {
      const isWorkdir = input.id === "add-workdir";
      const next = new Map(files);
      for (const file of input.files) {
        const parts = (file.webkitRelativePath || file.name).split("/").slice(isWorkdir ? 1 : 0);
        if (!parts.includes(".git")) next.set(parts.join("/"), file);
      }
      input.value = "";
      if (next.size > limits.files || bytesOf(next.values()) > limits.bytes) {
        return refuse(`Not attached: that would be over the limit of ${limits.text}. Put large data in a bucket.`);
      }
      files = next;
      draw();
      if (isWorkdir) useAsWorkdir();
      else changed();
    });
  }

  // One line for each file or folder at the top.
  function draw() {
    const groups = Map.groupBy([...files.keys()].sort(), (path) => path.match(/^[^/]*\/?/)[0]);
    section.querySelector("ul").replaceChildren(...[...groups].map(([name, paths]) => {
      const bytes = bytesOf(paths.map((path) => files.get(path)));
      const size = paths.some((path) => files.get(path)) ? `${Math.ceil(bytes / 1024).toLocaleString("en")} KB` : "kept";
      const count = name.endsWith("/") ? `${paths.length} file${paths.length === 1 ? "" : "s"}, ` : "";
      const remove = element("button", { type: "button", className: "link", ariaLabel: `Remove ${name}` }, "Remove");
      remove.addEventListener("click", () => {
        paths.forEach((path) => files.delete(path));
        section.querySelector("input").focus();
        draw();
        changed();
      });
      return element("li", {}, element("span", { className: "clip" }, name), element("span", { className: "muted" }, count + size), remove);
    }));
  }
  draw();

  return {
    paths: () => [...files.keys()],
    addTo(body) {
      const fresh = [...files].filter(([, file]) => file);
      fresh.forEach(([, file]) => body.append("files", file, "file"));
      body.set("paths", JSON.stringify(fresh.map(([path]) => path)));
      body.set("kept", JSON.stringify([...files.keys()].filter((path) => !files.get(path))));
    },
  };
}
