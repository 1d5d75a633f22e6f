// node build.js FOLDER: writes the parts of a site that are the same for every game.
import { build } from "esbuild";
import { copyFileSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

const folder = process.argv[2];
const { metafile } = await build({
  entryPoints: {
    page: "src/page/main.ts",
    ticker: "src/page/ticker.worker.ts",
    "game-socket": "src/page/game-socket.ts",
    style: "src/page/style.css",
  },
  outdir: folder,
  bundle: true,
  minify: true,
  target: "es2022",
  legalComments: "none",
  metafile: true,
  logLevel: "warning",
});
for (const name of ["index.html", "icon.svg"]) {
  copyFileSync(join("src/page", name), join(folder, name));
}

// The libraries' licences ask to be passed on with their code.
const libraries = new Set(
  Object.keys(metafile.inputs).flatMap(
    (path) => /(?<=node_modules\/)(@.+?\/)?[^/]+/.exec(path)?.[0] ?? [],
  ),
);
const licences = [...libraries].map(
  (name) => `${name}\n\n${readFileSync(`node_modules/${name}/LICENSE`, "utf8")}`,
);
writeFileSync(join(folder, "licences.txt"), licences.join("\n\n"));
