"""A person at the dashboard, who finds things by what they are called."""

import re

from playwright.sync_api import expect

# The first job waits for Spark to start.
PATIENCE_MS = 300_000
BROWSER_ARGUMENTS = [
    "--disable-background-networking",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


def page_of(client, below=""):
    """A resource has the same path under /ui as under /api/v1."""
    return client.base.removeprefix("/api/v1") + below


def field_time(time):
    """An RFC 3339 time as a browser's time field holds it: with no zone, and no zeros at its end."""
    whole, _, fraction = time.removesuffix("Z").partition(".")
    return f"{whole}.{digits}" if (digits := fraction.rstrip("0")) else whole.removesuffix(":00")


class Visitor:
    def __init__(self, browser, url, **options):
        self.url, self.complaints, self._refusals = url, [], set()
        self.page = page = browser.new_context(reduced_motion="reduce", **options).new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.on("console", self._heard)
        page.on("pageerror", lambda error: self.complaints.append(error.stack))
        page.on("request", self._requested)
        self.main, self.dialog = page.locator("main"), page.get_by_role("dialog")
        self.question = page.get_by_role("alertdialog")
        self.toast, self.alert = page.locator("#toasts > *").last, page.get_by_role("alert")

    def expect_refusal(self, *statuses):
        """The browser logs each as an error."""
        self._refusals.update(map(str, statuses))

    def expect_lost_answers(self):
        self._refusals.update(("ERR_EMPTY_RESPONSE", "ERR_CONNECTION_RESET"))

    def open(self, path):
        self.page.goto(f"{self.url}/ui{path}")
        self.settle()

    def settle(self):
        expect(self.page.locator("#app[aria-busy=false]")).to_be_attached()
        expect(self.page.locator("[aria-busy=true]")).to_have_count(0)

    def sign_in(self, token):
        self.page.get_by_label("Token").fill(token)
        self.page.keyboard.press("Enter")
        expect(self.page.locator(".sidebar")).to_be_visible()
        self.settle()

    def follow(self, name, within=None):
        (within or self.page).get_by_role("link", name=name, exact=True).first.click()
        self.settle()

    def press(self, name, within=None):
        (within or self.page).get_by_role("button", name=name, exact=True).first.click()

    def fill(self, fields):
        for label, value in fields.items():
            control = self.page.get_by_label(re.compile(f"^{re.escape(label)}")).and_(
                self.page.locator("input, select, textarea")
            )
            expect(control.first).to_be_attached()
            exact = self.page.locator("label").filter(has=self.page.get_by_text(label, exact=True))
            if (named := exact.locator("input, select, textarea")).count():
                control = named
            is_list = control.last.evaluate("control => control.tagName") == "SELECT"
            (control.last.select_option if is_list else control.last.fill)(value)

    def submit(self, action, fields=None):
        """Fills in the open dialog, and sends it."""
        expect(self.dialog.get_by_role("button", name=action, exact=True)).to_be_visible()
        self.fill(fields or {})
        self.press(action, self.dialog)

    def choose_file(self, name, content):
        """Also waits for its preview."""
        if not self.dialog.count():
            self.press("Load a file")
        data = content.encode() if isinstance(content, str) else content
        file = {"name": name, "mimeType": "application/octet-stream", "buffer": data}
        self.dialog.get_by_label("File", exact=True).set_input_files(file)
        self.settle()

    def choose(self, example):
        """Answers the preview's question."""
        self.dialog.get_by_role("group", name="Read it as").get_by_text(example, exact=True).click()
        self.settle()

    def take_secret(self, name="Client secret"):
        secret = self.figure(name, self.dialog).inner_text().strip()
        self.dialog.get_by_label("I have copied the secret").check()
        self.press("Done")
        expect(self.dialog).to_have_count(0)
        return secret

    def card(self, title):
        return self.page.locator(".card").filter(has=self.page.get_by_role("heading", name=title))

    def column(self, number, within=None):
        """Not of a folded list, such as a diff's files, which arrives in its own time."""
        return (within or self.main).locator(f"tbody td:nth-child({number}):not(details td)")

    def figure(self, name, within=None):
        term = self.page.locator("dt").get_by_text(name, exact=True)
        return (within or self.main).locator("dl > div").filter(has=term).locator("dd")

    def sees_title(self, title):
        expect(self.page.get_by_role("heading", level=1)).to_have_text(title)

    def _heard(self, message):
        refusal = re.match(
            r"Failed to load resource: (?:the server responded with a status of |net::)(\w+)", message.text
        )
        if message.type == "error" and not (refusal and refusal[1] in self._refusals):
            self.complaints.append(f"{message.text} ({message.location['url']})")

    def _requested(self, request):
        if not request.url.startswith((f"{self.url}/", "data:", "blob:")):
            self.complaints.append(f"A request left the server: {request.url}")
