// The child view: a grid of visits. The server reads it, as it would a file, and draws the sheet.

import { showClinic } from "./clinic.js";
import { onChosen, saveCsv } from "./files.js";
import { call } from "./server.js";

const HEADINGS = {
  date: "Date",
  age: "Age (years)",
  ser_od: "Right refraction (D)",
  ser_os: "Left refraction (D)",
  axial_length_mm_od: "Right length (mm)",
  axial_length_mm_os: "Left length (mm)",
  k_mean_d_od: "Right K (D)",
  k_mean_d_os: "Left K (D)",
  treatment: "Treatment",
  treatment_start: "Treatment since",
};
const OF_CHILD = ["patient_id", "sex", "population", "myopic_mother", "myopic_father"];
const MOST_FILES = 90;
const OPTIONS = ["population", "date_order", "male_code", "acuity", "allow_extrapolation"];

const $ = (selector) => document.querySelector(selector);
const form = $("#child");
const body = $("#visits tbody");
let columns = [];
let latest = 0;
let clinicTable = null; // Assessed again when an option changes.

const headingOf = (column) => HEADINGS[column] ?? column.replaceAll("_", " ");
const inputsOf = (row) => [...row.querySelectorAll("input")];
const typedVisits = () => [...body.rows].map((row) => inputsOf(row).map((input) => input.value)).filter((cells) => cells.join("").trim());

function addRow(visit = {}) {
  const row = body.insertRow();
  for (const column of columns) {
    const input = Object.assign(document.createElement("input"), { value: visit[column] ?? "", ariaLabel: headingOf(column) });
    if (column === "date") input.placeholder = "YYYY-MM-DD";
    input.dataset.column = column;
    row.insertCell().append(input);
  }
  const remove = Object.assign(document.createElement("button"), { type: "button", textContent: "✕", ariaLabel: "Remove this visit" });
  remove.onclick = () => {
    row.remove();
    $("#add-visit").focus();
    changed();
  };
  row.insertCell().append(remove);
  return row;
}

// A file may have further columns. What is the same on every row moves above the grid.
function fill(headings = [], rows = []) {
  const visits = rows.map((cells) => Object.fromEntries(headings.map((name, i) => [name, cells[i]])));
  const above = OF_CHILD.filter((name) => {
    const values = [...new Set(visits.map((visit) => visit[name]).filter(Boolean))];
    if (name === "population" && values.length === 0) return true; // It is the clinic's, so it stays.
    form[name].value = values.length === 1 ? values[0] : "";
    return values.length === 0 || form[name].value;
  });
  columns = [...new Set([...Object.keys(HEADINGS), ...headings])].filter((name) => !above.includes(name));
  const head = document.createElement("tr");
  head.append(...columns.map((column) => Object.assign(document.createElement("th"), { textContent: headingOf(column) })));
  $("#visits thead").replaceChildren(head);
  body.replaceChildren();
  visits.forEach(addRow);
  do addRow();
  while (body.rows.length < 3);
}

function grid() {
  const above = OF_CHILD.filter((name) => !columns.includes(name));
  return JSON.stringify([[...above, ...columns], ...typedVisits().map((cells) => [...above.map((name) => form[name].value), ...cells])]);
}

function show({ html = "", problem = "", unread = "", notes = [] }) {
  // The server's sentences name command-line options, which are under Options here.
  const words = problem.replace(/(with|Give) --(date-order dmy or mdy|male-code|acuity logmar, decimal or snellen)/g, "under Options");
  if (words !== problem) $("#child details").open = true;
  const message = [words.replace(" Name one with --column NAME=HEADING.", ""), unread && `These columns were not read, and will not be saved: ${unread}.`, ...notes];
  $("#child-problem").textContent = message.filter(Boolean).join("\n");
  $("#child-problem").hidden = !problem && !unread && notes.length === 0;
  $("#sheet").innerHTML = html;
  $("#print-sheet").disabled = !html;
}

// So that a sheet is never printed beside visits that it was not made from.
function changed() {
  latest++;
  show({});
  $("#save-visits").disabled = typedVisits().length === 0;
}

// Nothing, if it failed or the visits have changed meanwhile.
async function send(source) {
  const turn = ++latest;
  const options = [...new FormData(form)].filter(([name]) => OPTIONS.includes(name));
  const answer = await call("page/child", { ...Object.fromEntries(options), ...source }).then((response) => response.json(), (error) => ({ problem: error.message }));
  if (turn !== latest) return null;
  show(answer);
  return answer.rows || answer.children ? answer : null;
}

// One table, as a file or as text, or any DICOM measurements.
export async function openVisits(sources) {
  if (sources.length > MOST_FILES) {
    show({ problem: `The page takes ${MOST_FILES} files at a time. \`oculax child\` takes more.` });
    return;
  }
  const answer = await send(Object.fromEntries(sources.map((source, i) => [`table${i || ""}`, source])));
  if (!answer) return;
  clinicTable = answer.children ? sources : null;
  showClinic(answer.children ?? [], (child) => {
    fill(answer.headings, child.rows);
    changed();
    send({ grid: grid() }).then(() => form.scrollIntoView());
  });
  if (answer.children) {
    fill();
    $("#save-visits").disabled = true;
    return;
  }
  fill(answer.rows[0], answer.rows.slice(1));
  $("#save-visits").disabled = false;
  if (answer.rows.length > 2 && answer.rows[1][0] === "unnamed" && !answer.problem) {
    show({ problem: "The table names no patient. If every row is the same child's, press Show the report.", unread: answer.unread });
  }
}

body.onpaste = (event) => {
  const text = event.clipboardData.getData("text").replace(/[\r\n]+$/, "");
  if (!/[\t\n]/.test(text)) return;
  event.preventDefault();
  if (/\b(age|dob|birth)/i.test(text)) {
    openVisits([text]);
    return;
  }
  const { cellIndex, parentElement } = event.target.closest("td");
  const rows = text.split(/\r?\n/).map((line) => line.split("\t"));
  if (rows.some((cells) => cellIndex + cells.length > columns.length)) {
    show({ problem: "The pasted cells do not fit the grid from here. Paste them with their headings." });
    return;
  }
  rows.forEach((cells, down) => {
    const inputs = inputsOf(body.rows[parentElement.sectionRowIndex + down] ?? addRow());
    for (const [across, cell] of cells.entries()) inputs[cellIndex + across].value = cell;
  });
  changed();
};
form.oninput = ({ target }) => {
  changed();
  if (clinicTable && OPTIONS.includes(target.name) && typedVisits().length === 0) openVisits(clinicTable);
};
form.onsubmit = (event) => {
  event.preventDefault();
  if (typedVisits().length === 0) show({ problem: "Type or paste a visit first." });
  else send({ grid: grid() });
};
onChosen("#open-visits", "#visits-file", (files) => openVisits(files.map(({ file }) => file)));
$("#add-visit").onclick = () => inputsOf(addRow())[0].focus();
$("#save-visits").onclick = async () => {
  const answer = await send({ grid: grid() });
  if (answer) saveCsv(`${answer.rows[1][0]}.csv`, answer.csv);
};
$("#clear-visits").onclick = () => {
  form.reset();
  clinicTable = null;
  showClinic([]);
  fill();
  changed();
};
fill();
