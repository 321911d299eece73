"""The viewer, in headless Chromium."""

import http.server
import shutil
import threading

import pytest
from playwright.sync_api import expect, sync_playwright

LABEL = "<img src=x onerror=alert(1)> Ente 🦆"
expect.set_options(timeout=20_000)


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        page, errors = browser.new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        yield page
        browser.close()
    assert errors == []


def test_an_object_is_clicked_named_and_forgotten(start, page):
    daemon, requests = start("demo"), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(f"http://{daemon.address}/")
    expect(page.locator("#detections li")).to_have_count(7)
    expect(page.locator("#rate")).to_contain_text("frames/s")

    (region,) = [found.region for found in daemon.client()("GetDetections").detections if not found.label]
    scale = page.locator("#picture").bounding_box()["width"] / 640
    page.click(
        "#picture", position={"x": scale * (region.x + region.width / 2), "y": scale * (region.y + region.height / 2)}
    )
    page.fill("#label", LABEL)
    page.keyboard.press("Enter")
    expect(page.locator("#detections")).to_contain_text(LABEL)
    expect(page.locator("#known li").first).to_contain_text("1 taught view")
    assert page.locator("img[src=x]").count() == 0

    page.get_by_label(f"Forget {LABEL}").click()
    page.click("#forget .danger")
    expect(page.locator("#detections .unknown")).to_have_count(1)
    expect(page.locator("#known li")).to_have_count(6)
    with page.expect_response(lambda response: "depth=true" in response.url and response.ok):
        page.get_by_text("Depth", exact=True).click()
    assert all(url.startswith((f"http://{daemon.address}/", "data:")) for url in requests)


def test_on_a_phone_it_fits_and_asks_for_the_token(start, page):
    daemon = start("demo", env={"TABLESIGHT_TOKEN": "0123456789abcdef"})
    page.set_viewport_size({"width": 375, "height": 700})
    page.goto(f"http://{daemon.address}/")
    page.fill("#token", "not-the-right-one")
    page.keyboard.press("Enter")
    expect(page.locator("#login .note")).to_contain_text("wrong")
    page.fill("#token", "0123456789abcdef")
    page.keyboard.press("Enter")
    expect(page.locator("#detections li")).to_have_count(7)
    assert page.evaluate("document.documentElement.scrollWidth") <= 375


def test_it_says_why_nothing_is_seen(start, page):
    daemon = start("serve", "--source", "push")
    page.goto(f"http://{daemon.address}/")
    expect(page.locator("#reason")).to_have_text("waiting for the first frame")
    daemon.process.terminate()
    expect(page.locator("#reason")).to_have_text("the daemon cannot be reached")


def test_another_site_can_neither_read_nor_teach(start, page):
    class Blank(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("content-type", "text/html")
            self.end_headers()

    daemon, site = start("demo"), http.server.ThreadingHTTPServer(("127.0.0.1", 0), Blank)
    threading.Thread(target=site.serve_forever, daemon=True).start()
    page.goto(f"http://127.0.0.1:{site.server_port}/")
    attempts = """async (api) => {
        const headers = { "content-type": "application/json" };
        const teach = { method: "POST", body: '{"label": "planted", "trackId": 1}', headers };
        await fetch(`${api}/teach`, { ...teach, mode: "no-cors" }).catch(() => {});
        const results = await Promise.allSettled([fetch(`${api}/frame`), fetch(`${api}/teach`, teach)]);
        return results.map((result) => result.status);
    }"""
    assert page.evaluate(attempts, f"http://{daemon.address}/api") == ["rejected", "rejected"]
    assert "planted" not in daemon.client()("GetStatus").labels
    site.shutdown()
