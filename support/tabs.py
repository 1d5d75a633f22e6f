"""Driving the page that ``vgc site`` writes, as a player would."""

from support import until

SLOW_PAGE = 60  # Seconds. A browser on a loaded machine takes its time.


class Tab:
    """One player's tab, which must never raise an error or break its content policy."""

    def __init__(self, page):
        self.page, self.problems, self.requests = page, [], []
        page.set_default_timeout(SLOW_PAGE * 1000)
        page.on("pageerror", lambda error: self.problems.append(str(error)))
        page.on("console", lambda line: "Content Sec" in line.text and self.problems.append(line))
        page.on("request", lambda request: self.requests.append(request.url))
        page.on("websocket", lambda socket: self.requests.append(socket.url))

    def data(self, name):
        return self.page.evaluate("name => document.body.dataset[name]", name)

    def until(self, condition, *links):
        try:
            until(condition, *links, timeout=SLOW_PAGE)
        except AssertionError as error:
            error.add_note(f"the page says {self.text('main')!r} {self.problems}")
            raise
        return self

    def reach(self, state, *links, name="state"):
        return self.until(lambda: self.data(name) == state, *links)

    def says(self, words):
        return self.until(lambda: words in self.text())

    def press(self, label):
        self.page.get_by_role("button", name=label, exact=True).click()
        return self

    def invite(self):
        return self.press("Invite a friend").reach("waiting").page.input_value("#link")

    def text(self, selector=".panel"):
        return self.page.inner_text(selector)

    def game(self, variable):
        """A global of the game in the frame, or None while it loads."""
        return self.page.evaluate("name => frames[0]?.[name]", variable)

    def imitate_phone(self, width, height):
        """Returns a function that puts a finger on a point."""
        send = self.page.context.new_cdp_session(self.page).send
        screen = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": True}
        send("Emulation.setDeviceMetricsOverride", screen)
        send("Emulation.setTouchEmulationEnabled", {"enabled": True})
        return lambda **point: send(
            "Input.dispatchTouchEvent", {"type": "touchStart", "touchPoints": [point]}
        )

    def hide(self, hidden=True):
        session = self.page.context.new_cdp_session(self.page)
        window = session.send("Browser.getWindowForTarget")["windowId"]
        bounds = {"windowState": "minimized" if hidden else "normal"}
        session.send("Browser.setWindowBounds", {"windowId": window, "bounds": bounds})
        until(lambda: self.page.evaluate("document.hidden") == hidden)
