// Not a module, since those run only after the page has shown in the wrong colours.
document.documentElement.dataset.theme = localStorage.getItem("lakeward-theme") ?? "system";
