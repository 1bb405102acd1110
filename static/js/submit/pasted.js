// One-click fixes for what pasting brings along. They change the editor's text in plain sight, and can be undone.
const SPECIAL = "\\xa0\\u2000-\\u200b\\u202f\\u2060\\u3000\\ufeff";
const INVISIBLE = /[\u200b\u2060\ufeff]/;
const QUOTED_OR_SPECIAL = new RegExp(`"[^"]*"|'[^']*'|[${SPECIAL}]`, "g");
// A tab after spaces may belong to a script, such as a Makefile's recipe. A tab at the margin cannot.
const BAD_LAYOUT = new RegExp(`^\\t|^ *(-|[\\w./~$-]+:)?[ ]*[${SPECIAL}]|[${SPECIAL}](#|$)`);

function withPlainSpaces(text, problemLine) {
  const tabWidth = text.match(/^ +(?=[^\s#])/m)?.[0].length ?? 2;
  const plain = (found) => {
    if (found.length > 1) return found;
    return INVISIBLE.test(found) ? "" : " ";
  };
  const withoutTabs = (margin) => margin.split("\t").reduce((done, next) => {
    return done + " ".repeat(tabWidth - (done.length % tabWidth)) + next;
  });
  return text.split("\n").map((line, index) => {
    if (index + 1 !== problemLine && !BAD_LAYOUT.test(line)) return line;
    const visible = index + 1 === problemLine ? line.replaceAll("\ufeff", "") : line;
    const fixed = visible.replace(QUOTED_OR_SPECIAL, plain).replace(/^[ \t-]*/, withoutTabs);
    // An apostrophe can make plain text look quoted, and the fix must still get somewhere.
    return fixed === line && index + 1 === problemLine ? line.replace(new RegExp(`[${SPECIAL}]`, "g"), plain) : fixed;
  }).join("\n");
}

// An indented fence is part of a script.
const withoutFences = (text) => text.replace(/^(```|~~~).*\n?/gm, "");

// By the code of the problem that each one fixes.
export const textFixes = { whitespace: withPlainSpaces, markdown: withoutFences };
