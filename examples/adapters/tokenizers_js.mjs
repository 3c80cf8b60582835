// The npm package @huggingface/tokenizers, for `lodestar verify --against`.
//
//   npm install @huggingface/tokenizers
//   lodestar verify FOLDER --against "node examples/adapters/tokenizers_js.mjs FOLDER"
import { existsSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { createInterface } from "node:readline";

// Look for the package from the working directory, where it was installed.
const { Tokenizer } = createRequire(join(process.cwd(), "-"))("@huggingface/tokenizers");

const read = (name) => JSON.parse(readFileSync(join(process.argv[2], name), "utf8"));
const hasConfig = existsSync(join(process.argv[2], "tokenizer_config.json"));
const tokenizer = new Tokenizer(read("tokenizer.json"), hasConfig ? read("tokenizer_config.json") : {});

for await (const line of createInterface({ input: process.stdin })) {
  const { text, add_special_tokens } = JSON.parse(line);
  try {
    console.log(JSON.stringify({ ids: tokenizer.encode(text, { add_special_tokens }).ids }));
  } catch (error) {
    console.log(JSON.stringify({ error: String(error) }));
  }
}
