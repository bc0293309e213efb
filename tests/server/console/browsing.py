"""What the console's tests do to a page."""


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).click()


def later(page):
    """Half a minute passes, so everything that the page follows is due."""
    page.evaluate("window.skipped += 30000")


def lose_the_next_reply(page, pattern):
    """The server gets the request and acts on it, and the page gets a broken connection."""

    def lose(route):
        route.fetch().body()
        route.abort()

    page.route(pattern, lose, times=1)
