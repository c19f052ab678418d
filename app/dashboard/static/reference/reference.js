import { isDark } from "../lib/theme.js";

const domNode = document.getElementById("reference");
document.documentElement.classList.toggle("dark-mode", isDark());
window.SwaggerUIBundle({
  domNode,
  url: domNode.dataset.document,
  deepLinking: true,
  filter: true,
  defaultModelsExpandDepth: 0,
  // By default it would send the document's address to a public validator.
  validatorUrl: null,
});
