// Writes page.js, page.css and the script's hash, which is all that the page's policy lets run.
import { createHash } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { buildSync } from "esbuild";

const web = process.argv[2];
const licences = ["preact", "uplot"].map(
  (name) => `/*! ${name}\n${readFileSync(`node_modules/${name}/LICENSE`, "utf8")}*/`,
);

buildSync({
  entryPoints: [`${web}/src/main.tsx`],
  outfile: "page.js",
  tsconfig: `${web}/tsconfig.json`,
  nodePaths: [resolve("node_modules")],
  banner: { js: licences.join("\n").replaceAll("\r", "") },
  bundle: true,
  minify: true,
  format: "esm",
  target: "es2022",
  logLevel: "warning",
});
writeFileSync("page.hash", createHash("sha256").update(readFileSync("page.js")).digest("base64"));
