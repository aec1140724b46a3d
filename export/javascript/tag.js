// Tag raw text with Node.js: node tag.js model.onnx < texts.txt

import { readFile } from "node:fs/promises";
import ort from "onnxruntime-node";
import { load } from "./tagger.js";

/** Only a line feed ends a line. `readline` would end one at U+2028 too. */
async function* lines(stream) {
  let rest = "";
  for await (const chunk of ReadableStream.from(stream).pipeThrough(new TextDecoderStream("utf-8", { fatal: true }))) {
    const whole = chunk.split("\n"); // not what came before it, which may be most of a long line
    whole[0] = rest + whole[0];
    rest = whole.pop();
    yield* whole;
  }
  if (rest) yield rest;
}

try {
  if (process.argv.length !== 3) throw new Error("Usage: node tag.js model.onnx < texts.txt");
  const tagger = await load(ort, await readFile(process.argv[2]));
  for await (const line of lines(process.stdin)) {
    console.log(JSON.stringify(await tagger.parse(line.replace(/\r$/, ""))));
  }
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
}
