"""The page wherever it is hosted: in a Space's frame, behind a proxy and a login, and mounted in another app."""

import socket
import threading
from contextlib import contextmanager
from urllib.parse import parse_qs, urlsplit

import httpx
import pytest
import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.responses import HTMLResponse
from playwright.sync_api import expect

import captioning
from benchmarks.launching import chromium, serving, settle
from captioning.core.storage import ASSETS
from tests.page.conftest import FAKE_WEBCAM
from tests.page.driving import DESK, PAIRS, PHONE, PHOTOS, button, caption, words

RESIZER = ASSETS.parent / "node_modules" / "iframe-resizer" / "js" / "iframeResizer.min.js"
HEADER_HEIGHT = 100
# As on the Hub: under a header, a frame that may not scroll, and that iframe-resizer sizes. It gets no clipboard.
SPACE = """<!doctype html><meta name="viewport" content="width=device-width, initial-scale=1">
<body style="margin:0; min-height:100dvh; display:flex; flex-direction:column">
<header style="height:{header}px">A Space</header>
<iframe name="app" src="{app}" scrolling="no" style="flex-grow:1; border:0" allow="camera"
  sandbox="allow-downloads allow-forms allow-same-origin allow-scripts"></iframe>
<script>{resizer}</script>
<script>
  const heights = [];
  iFrameResize({{ checkOrigin: false, onResized: ({{ height }}) => heights.push(Number(height)) }});
</script>"""


@pytest.fixture(scope="module")
def browser(driver):
    """Unlike a visitor's browser, Playwright's gives another site's frame no storage. This list replaces its own."""
    disabled = "AutofillServerCommunication,HttpsUpgrades,MediaRouter,OptimizationHints,PaintHolding,Translate"
    with chromium(driver, *FAKE_WEBCAM, f"--disable-features={disabled}") as browser:
        yield browser


@pytest.fixture(scope="module")
def address(public_address):
    return public_address


@contextmanager
def hosting(make_app):
    """Yields the port on which an ASGI application is served."""
    server = uvicorn.Server(uvicorn.Config(make_app, factory=True, log_level="warning", timeout_graceful_shutdown=1))
    with socket.create_server(("127.0.0.1", 0)) as listening:
        thread = threading.Thread(target=server.run, args=[[listening]])
        thread.start()
        try:
            yield listening.getsockname()[1]
        finally:
            server.should_exit = True
            thread.join()


def proxy_to(address, sub_path):
    """It strips the sub-path, and has nothing outside it."""
    proxy = FastAPI()

    @proxy.api_route(sub_path + "/{path:path}", methods=["GET", "POST"])
    async def forward(path: str, request: Request):
        async with httpx.AsyncHTTPTransport() as transport:
            url = httpx.URL(f"{address}/{path}", params=request.url.query)
            headers = [*request.headers.items(), ("x-forwarded-host", request.headers["host"])]
            forwarded = httpx.Request(request.method, url, headers=headers, content=await request.body())
            reply = await transport.handle_async_request(forwarded)
            response = Response(b"".join([chunk async for chunk in reply.aiter_raw()]), reply.status_code)
        response.raw_headers = reply.headers.raw
        return response

    return proxy


@pytest.fixture(scope="module")
def space(address):
    """The address of a page that frames the app. Its host has another name, so the two are different sites."""
    if not RESIZER.exists():
        pytest.skip("iframe-resizer is not installed: run `npm ci`.")
    resizer = RESIZER.read_text(encoding="utf-8")
    html = SPACE.format(header=HEADER_HEIGHT, app=f"{address}/?__sign=secret", resizer=resizer)
    with hosting(lambda: HTMLResponse(html)) as port:
        yield f"http://localhost:{port}"


def open_space(page, space):
    page.goto(space)
    settle(app := page.frame("app"))
    return app


def open_tab(app, name):
    app.get_by_role("tab", name=name).click()
    settle(app)


def expect_in_sight(locator):
    """All of it, in the visitor's window and not merely in the frame."""
    expect(locator).to_be_in_viewport(ratio=0.99)


@pytest.fixture
def use_the_demo_tabs(change_model, theme_model):
    def use(app):
        for tab, label, model, credited in (
            ("What changed?", "Your own pictures", change_model, PAIRS[0]),
            ("What and where", "Your own photo", theme_model, PHOTOS[1]),
        ):
            pictures = credited.example.pictures
            open_tab(app, tab)
            app.get_by_label(label, exact=True).set_input_files(pictures)
            expect(app.locator(".example.own")).to_have_attribute("aria-pressed", "true")
            settle(app)
            expect(caption(app)).to_have_text(model.explain(*pictures).caption)
            words(app).last.click()
            expect_in_sight(app.get_by_role("heading", name=f"Why “{words(app).last.inner_text().strip()}”?"))
            button(app, "Unpin the word").click()

    return use


def write_a_note(app, text):
    open_tab(app, "Errors")
    app.get_by_role("list", name="Cases").get_by_role("button").last.click()
    settle(app)
    expect_in_sight(app.get_by_role("region", name="The open case").get_by_role("heading").first)
    app.get_by_role("textbox", name="Note").fill(text)
    expect(app.get_by_role("group", name="Your notes").get_by_role("status")).to_contain_text("Saved")
    app.goto(app.url)
    expect(app.get_by_role("textbox", name="Note")).to_have_value(text)
    settle(app)


@pytest.mark.parametrize("screen", [DESK, PHONE], ids=["desk", "phone"])
def test_in_a_space_the_frame_fills_the_window_and_everything_opens_in_sight(
    screen, new_page, space, use_the_demo_tabs
):
    page = new_page(screen)
    app = open_space(page, space)
    width, height = screen["viewport"].values()
    page.wait_for_function("height => heights.at(-1) === height", arg=height - HEADER_HEIGHT)
    page.evaluate("heights.length = 0")

    use_the_demo_tabs(app)
    button(app, "Camera").click()  # far down the page, on a phone
    expect_in_sight(app.get_by_role("dialog"))
    button(app, "Cancel").click()
    button(app, "Follow this photo through the model → Concepts, then what and where for each word").click()
    expect_in_sight(app.get_by_role("tablist"))
    assert set(page.evaluate("heights")) <= {height - HEADER_HEIGHT}

    write_a_note(app, "Seen in a frame.")
    button(app, "Figure").click()
    expect_in_sight(button(app, "PNG"))
    page.keyboard.press("Escape")
    # By the wheel, since a script could scroll even what a visitor cannot.
    expect(app.get_by_role("tablist")).not_to_be_in_viewport()
    page.mouse.move(width - 4, height / 2)
    page.mouse.wheel(0, -5000)
    expect_in_sight(app.get_by_role("tablist"))

    page.set_viewport_size({"width": width, "height": height - 200})
    page.wait_for_function("height => heights.at(-1) === height", arg=height - 200 - HEADER_HEIGHT)
    assert page.evaluate("document.documentElement.scrollHeight") == height - 200


def test_in_a_frame_without_the_clipboard_a_link_is_copied_and_holds_no_token(new_page, space, address):
    page = new_page(permissions=["clipboard-read"])
    app = open_space(page, space)
    assert not app.evaluate("document.featurePolicy.allowsFeature('clipboard-write')")
    button(app, "Copy link").click()
    expect(app.get_by_text("Link copied.")).to_be_visible()
    link = page.evaluate("navigator.clipboard.readText()")
    assert link.startswith(address) and "__sign=secret" in app.url
    assert parse_qs(urlsplit(link).query) == {"tab": ["change"], "example": [PAIRS[0].example.id]}


def test_behind_a_proxys_sub_path_and_the_login(page, use_the_demo_tabs, tmp_path):
    environment = {"GRADIO_ROOT_PATH": "/demo", "CAPTION_LENS_AUTH": "someone:a word", "XDG_DATA_HOME": str(tmp_path)}
    with serving(**environment) as app, hosting(lambda: proxy_to(app.address, "/demo")) as port:
        page.goto(f"http://127.0.0.1:{port}/demo/")
        assert page.request.post(f"http://127.0.0.1:{port}/demo/lens_api/setup", data={}).status == 401
        page.get_by_label("username").fill("someone")
        page.get_by_label("password").fill("a word")
        button(page, "Login").click()
        use_the_demo_tabs(page)
        write_a_note(page, "Seen behind a proxy.")
        assert urlsplit(page.url).path == "/demo/"


def test_mounted_under_a_path_of_another_app(page, use_the_demo_tabs):
    def make_app():
        outer = FastAPI()
        outer.mount("/tools/lens", captioning.create_app())
        return outer

    with hosting(make_app) as port:
        page.goto(f"http://127.0.0.1:{port}/tools/lens")
        use_the_demo_tabs(page)
        write_a_note(page, "Seen in another app.")
        assert urlsplit(page.url).path == "/tools/lens/"
