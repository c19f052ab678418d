/** The server's messages name the API's fields. This puts them in the words of the page. */

// Quoted text is the user's own, and stays as it is.
const QUOTED = String.raw`(?<![\w=])(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"(?!: true))`;
// In backticks, as JSON, as a parameter, before a field's fault, or else with an underscore.
const FIELD = new RegExp(
  String.raw`${QUOTED}|\x60(?<ticked>\w+)\x60|(?<verb>\b[Aa]dd |with )"(?<flag>\w+)": true|` +
    String.raw`(?<=^|\. )(?:[\w[\].]+\.)?(?<faulty>\w+)(?:\[\d+\])?(?=: [A-Z]| is | must )|(?<![\w.])(?<bare>[a-z]+(?:_[a-z]+)+)\b=?`,
  "g",
);
const SENTENCE = new RegExp(String.raw`(?:${QUOTED}|[^.]|\.(?! [A-Z]|$))+\.?`, "g");
const OPTION = /\b[Pp]ass \w|\bencoding=/;

// For fields that no form on the page has.
const USUAL_WORDS = {
  as_of: "time",
  snapshot_id: "snapshot",
  primary_key: "primary key",
  partition_by: "partitioning",
  sort_by: "sort order",
  allowed_locations: "other locations",
};

/** `labels` has the label of each of a form's fields, by its name. `field` is the one that the error blames. */
export function inPlainWords(message, labels = {}, field = null) {
  const blamed = [...(field ?? "").split(/[.[]/), "allowed_locations"];
  return message.replace(FIELD, (whole, ...rest) => {
    const { ticked, verb, flag, faulty, bare } = rest.at(-1);
    const name = ticked ?? flag ?? faulty ?? bare;
    // Any other plain word may be a column's name.
    if (!name || !(ticked || flag || whole.endsWith("=") || blamed.includes(name))) return whole;
    if (Object.hasOwn(labels, name)) {
      const tick = verb?.replace("Add", "Tick").replace("add", "tick") ?? "";
      return `${tick}“${labels[name]}”${whole.endsWith("=") ? " " : ""}`;
    }
    return Object.hasOwn(USUAL_WORDS, name) ? USUAL_WORDS[name] : whole;
  });
}

/** For an upload's error, whose options the dialog offers in its own way. */
export function withoutOptions(message) {
  const [first = "", ...rest] = message.match(SENTENCE) ?? [];
  return first + rest.filter((sentence) => !OPTION.test(sentence)).join("");
}
