// The YAML editor: Ace, with completion from the spec's schema.
const KEY = /^([\s-]*)([^\s:#][^:#]*):(?:\s|$)/;
const WORD = /[\w\-./:+"]/;

export function createEditor(element, text, schema) {
  ace.config.set("useStrictCSP", true);
  const editor = ace.edit(element, {
    value: text,
    useWorker: false, // before the mode, which would start one
    mode: "ace/mode/yaml",
    theme: { cssClass: "ace-tokens" },
    newLineMode: "unix",
    tabSize: 2,
    minLines: 16,
    maxLines: 26,
    wrap: true,
    showPrintMargin: false,
    showFoldWidgets: false,
    highlightActiveLine: false,
    behavioursEnabled: false,
    enableKeyboardAccessibility: true,
    textInputAriaLabel: "Spec as YAML",
    enableBasicAutocompletion: [completer(schema)],
    enableLiveAutocompletion: true,
  });
  const { Range } = ace.require("ace/range");
  const { session } = editor;
  let markers = [];

  return {
    text: () => editor.getValue(),
    onChange: (listener) => editor.on("change", listener),

    // Replaces only what differs, so that the cursor, the scroll position and undo all survive.
    setText(next) {
      const now = editor.getValue();
      if (next === now) return;
      let start = 0;
      let tail = 0;
      while (start < now.length && now[start] === next[start]) start++;
      while (tail < Math.min(now.length, next.length) - start && now.at(-1 - tail) === next.at(-1 - tail)) tail++;
      const [from, to] = [start, now.length - tail].map((index) => session.doc.indexToPosition(index));
      session.replace(Range.fromPoints(from, to), next.slice(start, next.length - tail));
    },

    showProblems(problems) {
      const placed = problems.filter(({ line }) => line);
      session.setAnnotations(placed.map(({ line, message }) => ({ row: line - 1, text: message, type: "error" })));
      markers.forEach((marker) => session.removeMarker(marker));
      markers = placed.map(({ line }) => session.addMarker(new Range(line - 1, 0, line - 1, Infinity), "problem-line", "fullLine"));
    },

    goTo(line) {
      editor.gotoLine(line, Infinity);
      editor.focus();
      element.scrollIntoView({ block: "nearest" });
    },
  };
}

function completer(schema) {
  return {
    identifierRegexps: [WORD],
    getCompletions(editor, session, { row, column }, prefix, done) {
      const before = session.getLine(row).slice(0, column - prefix.length);
      const keys = keysAt(session, row, before.match(/^[\s-]*/)[0].length, schema);
      const key = before.match(KEY);
      let found = [];
      if (key && !before.slice(key[0].length).trim()) {
        found = (keys[key[2]]?.values ?? []).map((value) => ({ caption: value, value }));
      } else if (/^[\s-]*$/.test(before)) {
        found = Object.entries(keys).filter(([name]) => name !== "*").map(([name, { help, values, keys: inner }]) => {
          const isBlock = Object.keys(inner).length && !values.length;
          return { caption: name, value: isBlock ? `${name}:\n${" ".repeat(before.length + 2)}` : `${name}: `, docText: help };
        });
      }
      // What is typed out in full needs no list, and Enter then starts a new line.
      const complete = key && found.some(({ caption }) => caption === prefix);
      const starts = ({ caption }) => caption.toLowerCase().startsWith(prefix.toLowerCase());
      done(null, complete ? [] : found.filter(starts).map((item, index) => ({ ...item, score: -index })));
    },
  };
}

// The keys that may stand at this indentation, found through the less indented lines above.
function keysAt(session, row, indent, schema) {
  const path = [];
  for (let above = row - 1; above >= 0 && indent > 0; above--) {
    const key = session.getLine(above).match(KEY);
    if (key && key[1].length < indent) {
      path.unshift(key[2]);
      indent = key[1].length;
    }
  }
  return path.reduce((keys, name) => (keys[name] ?? keys["*"])?.keys ?? {}, schema);
}
