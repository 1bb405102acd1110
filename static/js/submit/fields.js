// The form: it shows the values that the server read from the text, and reports each change by its path.
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function createFields(fieldset, change) {
  const inputs = [...fieldset.querySelectorAll("[data-field]")];
  const tables = [...fieldset.querySelectorAll("[data-table]")];
  let focusNext = null;

  for (const input of inputs) {
    input.addEventListener("input", () => {
      const typed = input.type === "checkbox" ? (input.checked ? "true" : "") : input.value;
      const value = input.matches("textarea") ? typed.trimEnd() : typed.trim();
      change({ path: input.dataset.field.split("."), value: value || null });
    });
  }
  for (const table of tables) {
    const [input, button] = table.querySelector(".adder").children;
    button.addEventListener("click", () => {
      // As in a shell or a .env file, quotes round the value are no part of it.
      const [, name, , value = ""] = input.value.trim().match(/^(?:export\s+)?([^=]*?)\s*(?:=\s*(["']?)(.*)\2)?$/);
      if (!name) return input.focus();
      const existing = document.getElementById(`${table.dataset.table}.${name}`);
      input.value = "";
      if (existing && !value) return existing.focus();
      focusNext = `${table.dataset.table}.${name}`;
      change({ path: [table.dataset.table, name], value });
    });
  }
  // An entry that was typed is meant, though Add was never pressed. Capturing runs this before the page submits.
  fieldset.form.addEventListener("submit", () => {
    for (const [input, button] of tables.map((table) => table.querySelector(".adder").children)) {
      if (input.value.trim()) button.click();
    }
  }, true);
  // Enter in a field must not start a job that costs money.
  fieldset.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || !event.target.matches("input")) return;
    event.preventDefault();
    event.target.closest(".adder")?.querySelector("button").click();
  });

  function row(table, name) {
    const id = `${table}.${name}`;
    const input = element("input", { id, autocomplete: "off", spellcheck: false });
    input.placeholder = { file_mounts: "s3://bucket or a file", secrets: "stored, or a value" }[table] ?? "value";
    input.addEventListener("input", () => change({ path: [table, name], value: input.value }));
    const remove = element("button", { type: "button", className: "link small", ariaLabel: `Remove ${name}` }, "Remove");
    remove.addEventListener("click", () => {
      remove.closest("[data-table]").querySelector(".adder input").focus();
      change({ path: [table, name], value: null });
    });
    return element("div", { className: "pair" }, element("label", { htmlFor: id, className: "clip", title: name }, name), input, remove);
  }

  // `keepFocused` spares the field that is being typed in, which is ahead of the server.
  function fill(input, value, problem, keepFocused) {
    input.ariaInvalid = problem ? "true" : null;
    input.parentElement.querySelector(".field-error")?.remove();
    if (problem) input.parentElement.append(element("p", { className: "field-error" }, problem));
    if (keepFocused && input === document.activeElement) return;
    if (input.type === "checkbox") {
      input.checked = value === "true";
      return;
    }
    if (input.matches("select")) {
      input.querySelector(".as-written")?.remove();
      if (![...input.options].some((option) => option.value === value)) input.add(element("option", { className: "as-written", value }, value));
    }
    // A space or a new line that was just typed is not in the text yet.
    if (input.value.trimEnd() !== value.trimEnd()) input.value = input.matches("textarea") ? value.trimEnd() : value;
  }

  return function show(values, problems, keepFocused) {
    fieldset.disabled = !values;
    if (!values) return;
    const wrong = new Map(problems.map(({ field, message }) => [field, message]));
    for (const input of inputs) {
      const { field } = input.dataset;
      const readOnly = values.read_only.includes(field);
      input[input.matches("select, [type=checkbox]") ? "disabled" : "readOnly"] = readOnly;
      input.parentElement.querySelector(".help")?.remove();
      if (readOnly) input.parentElement.append(element("p", { className: "help" }, "Change this one in the YAML."));
      fill(input, values[field], wrong.get(field), keepFocused && !readOnly);
    }
    for (const table of tables) {
      const field = table.dataset.table;
      const pairs = table.querySelector(".pairs");
      const names = JSON.stringify(values[field].map(({ name }) => name));
      if (pairs.dataset.names !== names) pairs.replaceChildren(...values[field].map(({ name }) => row(field, name)));
      pairs.dataset.names = names;
      values[field].forEach(({ value, editable }, index) => {
        const input = pairs.children[index].querySelector("input");
        Object.assign(input, { readOnly: !editable, title: editable ? "" : "Change this one in the YAML" });
        fill(input, value, wrong.get(input.id), keepFocused);
      });
    }
    document.getElementById(focusNext)?.focus();
    focusNext = null;
  };
}
