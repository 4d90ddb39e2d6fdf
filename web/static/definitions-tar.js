// Packs a folder that was chosen in the browser as a tar.gz.
const block = 512;
const bytes = (text) => new TextEncoder().encode(text);

function entry(type, mode, content) {
  const header = new Uint8Array(block);
  const octal = (at, width, number) => header.set(bytes(number.toString(8).padStart(width - 1, "0")), at);
  header.set(bytes("file"));
  octal(100, 8, mode);
  octal(124, 12, content.size);
  header.set(bytes(`        ${type}`), 148);
  header.set(bytes("ustar\u000000"), 257);
  const checksum = header.reduce((sum, byte) => sum + byte);
  octal(148, 8, checksum);
  return [header, content, new Uint8Array((block - (content.size % block)) % block)];
}

/** Every path goes into a PAX record, which takes any length and any letters. A record starts with its own length. */
function pathRecord(path) {
  const rest = bytes(` path=${path}\n`);
  const length = rest.length + String(rest.length + String(rest.length).length).length;
  return new Blob([String(length), rest]);
}

/** The paths in the archive are those below the folder. Those that match ignored are left out. */
export async function packFolder(files, ignored) {
  const parts = [];
  for (const file of files) {
    const path = file.webkitRelativePath.replace(/^[^/]*\//, "");
    if (ignored.test(path)) continue;
    // A browser does not tell a file's mode.
    const mode = (await file.slice(0, 2).text()) === "#!" ? 0o755 : 0o644;
    parts.push(...entry("x", mode, pathRecord(path)), ...entry("0", mode, file));
  }
  if (!parts.length) throw new Error("the folder has no files to upload");
  const tar = new Blob([...parts, new Uint8Array(2 * block)]);
  return new Response(tar.stream().pipeThrough(new CompressionStream("gzip"))).blob();
}
