import os
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

webdriver = pytest.importorskip("selenium.webdriver")
WebDriverWait = pytest.importorskip("selenium.webdriver.support.wait").WebDriverWait

pytestmark = pytest.mark.slow

FLAGS = "--headless --disable-gpu --no-first-run --disable-background-networking --disable-component-update"
# ChromeDriver cannot type characters beyond the basic plane, so these arrive as a paste does.
PASTE = "arguments[0].value = arguments[1]; arguments[0].dispatchEvent(new Event('input'))"
PARTS = "return [...arguments[0].childNodes].map((node) => [node.textContent, node.dataset?.note])"


@pytest.fixture(scope="module")
def browser(javascript):
    options = webdriver.ChromeOptions()
    if not (shutil.which("chromium") and shutil.which("chromedriver")):
        pytest.skip("needs chromium and chromedriver")
    options.binary_location = shutil.which("chromium")
    for flag in FLAGS.split() + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=javascript)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
            driver.get(f"http://127.0.0.1:{server.server_port}/")
            assert driver.find_element("id", "status").text == "Choose the model.onnx of a run."
            yield driver
        server.shutdown()


def settled(browser):
    """The status line, and the result's entities as (start, end, label, percent), once no job is waiting."""
    result = browser.find_element("id", "result")
    WebDriverWait(browser, 120, 0.05).until(lambda _: result.get_attribute("aria-busy") == "false")
    text, entities = "", []
    for part, note in browser.execute_script(PARTS, result):
        if note:
            label, percent = note.removesuffix("%").rsplit(" ", 1)
            entities.append((len(text), len(text + part), label, int(percent)))
        text += part
    return browser.find_element("id", "status").text, text, entities


def choose(browser, path):
    browser.find_element("id", "model").send_keys(str(path))
    return settled(browser)


@pytest.mark.parametrize("kind", ["demo", "quantized"])
def test_the_page_lights_up_what_the_command_finds(browser, models, kind, texts, expected):
    assert choose(browser, models[kind])[0].endswith("It finds LOC, ORG, PER.")
    for record in expected(models[kind], [text.replace("\r", " ") for text in texts]):  # a textarea holds no return
        browser.execute_script(PASTE, browser.find_element("id", "text"), record["text"])
        wanted = [
            (each["start"], each["end"], each["label"], pytest.approx(100 * each["confidence"].expected, abs=0.51))
            for each in record["entities"]
        ]
        assert settled(browser)[1:] == (record["text"], wanted)


def test_typing_lights_entities_up_and_a_wrong_file_gets_a_message(browser, models, tmp_path):
    box = browser.find_element("id", "text")
    box.clear()
    (tmp_path / "notes.onnx").write_text("Not a model.")
    assert choose(browser, tmp_path / "notes.onnx") == ("This file is damaged, or is no ONNX model.", "", [])
    assert choose(browser, models["newer"])[0] == "This is no kerascrf model of format version 1."
    choose(browser, models["demo"])
    box.send_keys("Elena Garcia moved to London.")
    assert [entity[:3] for entity in settled(browser)[2]] == [(0, 12, "PER"), (22, 28, "LOC")]
