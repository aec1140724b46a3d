// The script of index.html.

import * as ort from "./node_modules/onnxruntime-web/dist/ort.wasm.bundle.min.mjs";
import { load } from "./tagger.js";

ort.env.wasm.numThreads = 1; // more would need cross-origin isolation, which a static server does not give

const [model, status, text, result] = ["model", "status", "text", "result"].map((id) => document.getElementById(id));
let tagger, types, loaded;
let queue = Promise.resolve();

/** A session takes one run at a time, so jobs wait in turn. */
function enqueue(job) {
  result.ariaBusy = "true";
  const turn = (queue = queue
    .then(job)
    .catch((error) => {
      result.replaceChildren();
      say(error.message, "error");
    })
    .finally(() => (result.ariaBusy = String(turn !== queue))));
}

function say(message, kind = "") {
  status.textContent = message;
  status.className = kind;
}

async function open(file) {
  await tagger?.release();
  tagger = undefined;
  say("Loading…");
  tagger = await load(ort, new Uint8Array(await file.arrayBuffer()));
  const { labels, scheme } = tagger.metadata;
  types = scheme === "plain" ? labels : [...new Set(labels.map((label) => label.slice(2)))].filter(Boolean);
  loaded = `${(file.size / 1e6).toFixed(1)} MB. It finds ${types.join(", ") || "words"}.`;
  await show(text.value);
}

async function show(value) {
  if (!tagger || value !== text.value) return; // more has been typed since
  const characters = [...value];
  const parts = new DocumentFragment();
  let done = 0;
  for (const entity of await tagger.entities(value)) {
    parts.append(characters.slice(done, entity.start).join(""), highlighted(entity));
    done = entity.end;
  }
  parts.append(characters.slice(done).join(""));
  result.replaceChildren(parts);
  say(loaded);
}

function highlighted({ text, label, confidence }) {
  const mark = document.createElement("mark");
  mark.textContent = text;
  mark.dataset.note = `${label} ${Math.round(100 * confidence)}%`;
  mark.style.setProperty("--hue", 210 + 137 * Math.max(0, types.indexOf(label)));
  return mark;
}

model.addEventListener("change", ({ target: { files: [file] } }) => file && enqueue(() => open(file)));
text.addEventListener("input", ({ target: { value } }) => enqueue(() => show(value)));
say("Choose the model.onnx of a run.");
