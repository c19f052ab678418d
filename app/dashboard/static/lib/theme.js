/** Light, dark, or as the system has it. first-paint.js applies the stored choice. */

export const theme = () => document.documentElement.dataset.theme;

export const isDark = () =>
  theme() === "system" ? matchMedia("(prefers-color-scheme: dark)").matches : theme() === "dark";

export function setTheme(name) {
  document.documentElement.dataset.theme = name;
  localStorage.setItem("lakeward-theme", name);
}
