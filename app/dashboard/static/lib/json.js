/** JSON that keeps every digit. A number that a double would change stays as its text, and is sent back as it came. */

export const keepsDigits = "rawJSON" in JSON;

export const parse = (text) =>
  JSON.parse(text, (_key, value, { source }) =>
    typeof value === "number" && wouldChange(value, source) ? JSON.rawJSON(source) : value,
  );

const wouldChange = (value, source) =>
  !Number.isFinite(value) || (/^-?[\d.]{16,}$/.test(source) && String(value) !== source);

export const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value));
