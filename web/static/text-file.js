// Reads a file that the user has chosen, as the CLI would.

/**
 * Gives a file's text, with LF for CRLF. It takes UTF-8, and UTF-16 with its mark, which PowerShell's > writes.
 * It throws for any other bytes, which File.text() would silently replace.
 */
export async function readText(file) {
  const bytes = new Uint8Array(await file.arrayBuffer());
  const encoding = { 255: "utf-16le", 254: "utf-16be" }[bytes[0]] ?? "utf-8";
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes).replaceAll("\r\n", "\n");
  } catch {
    throw new Error("it is not UTF-8 text: save it as UTF-8, and choose it again");
  }
}
