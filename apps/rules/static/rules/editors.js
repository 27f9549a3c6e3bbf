// Fills the editors of rules and schedules with what depends on the chosen devices: their variables and time zone.
"use strict";
django.jQuery(($) => {
  const replies = new Map();

  // A weather condition has a device of its own. Every other field goes by the form's devices.
  function queryFor(input) {
    const own = input.form.elements[input.name.replace(/\w+$/, "device")];
    const data = new FormData(input.form);
    const query = new URLSearchParams(data.getAll(own?.name ?? "devices").map((id) => ["devices", id]));
    for (const name of ["project", "all_devices"]) if (data.get(name)) query.set(name, data.get(name));
    return query;
  }

  async function factsFor(input) {
    const url = `${input.dataset.factsUrl}?${queryFor(input)}`;
    if (!replies.has(url)) replies.set(url, fetch(url).then((reply) => reply.json()));
    try {
      const facts = await replies.get(url);
      return url.endsWith(`?${queryFor(input)}`) ? facts : null; // Other devices may have been chosen meanwhile.
    } catch {
      replies.delete(url); // The input still takes what is typed, and the next change asks again.
      return null;
    }
  }

  function companion(input, tag, className) {
    const line = input.closest(".field-line");
    const found = line.querySelector(`.${className}`);
    return found ?? input.parentElement.appendChild(Object.assign(document.createElement(tag), { className }));
  }

  function showVariables(input, facts) {
    const list = companion(input, "datalist", "q-variables");
    list.id = `${input.id}-choices`;
    input.setAttribute("list", list.id);
    list.replaceChildren(...facts.variables.map((each) => new Option(each.heading, each.code)));

    const chosen = facts.variables.find((each) => each.code.toUpperCase() === input.value.trim().toUpperCase());
    const note = companion(input, "p", "q-note");
    note.textContent = chosen ? chosen.heading : input.value ? facts.not_sent : "";
    note.classList.toggle("q-bad", !chosen);

    const field = (name) => input.form.elements[input.name.replace(/variable$/, name)];
    const isSameUnit = !["count", "percent"].includes(field("statistic").value);
    for (const limit of [field("threshold"), field("reset_threshold")].filter(Boolean)) {
      companion(limit, "span", "q-unit").textContent = chosen && isSameUnit ? chosen.unit : "";
    }
  }

  function refresh() {
    document.querySelectorAll("input[data-facts-url]:not([name*=__prefix__])").forEach(async (input) => {
      const facts = await factsFor(input);
      if (!facts) return;
      if (input.matches(".q-variable")) showVariables(input, facts);
      else companion(input, "p", "q-note").textContent = facts.zone;
    });
  }

  $(document).on("change formset:added", refresh); // Select2 sends its changes only through jQuery.
  refresh();
});
