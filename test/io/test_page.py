import html
import json
import re
import shutil
import subprocess

from scenes import carton, snap

from boxdet_ros.core.errors import FrameError
from boxdet_ros.core.frame import Header
from boxdet_ros.core.result import Result
from boxdet_ros.io.outputs import page
from boxdet_ros.sim.recordings import write_frames

NAME = '<img src=x onerror=alert(1)>&amp;"é'
PROBE = """<iframe src="out/report.html" onload="const d = this.contentDocument;
const texts = s => [...d.querySelectorAll(s)].map(e => e.textContent);
document.body.textContent = JSON.stringify({title: d.title, names: texts('h2'), cells: texts('body > table td'),
widths: [...d.images].map(i => i.naturalWidth),
fetched: [...d.querySelectorAll('script, link, [src]:not([src^=data])')].length,
wide: d.body.scrollWidth > d.documentElement.clientWidth})" width="400"></iframe>"""


def test_the_page_in_a_browser(boxdet, tmp_path):
    browser = shutil.which("chromium") or shutil.which("google-chrome")
    assert browser, "test/run installs Chromium"
    write_frames([snap([carton((0.4, 0.3, 0.2)), carton((0.3, 0.2, 0.2), x=0.58)])] * 2, frames := tmp_path / NAME)
    for file in frames.glob("001_*"):
        file.rename(file.with_name(file.name.replace("001", NAME)))
    assert boxdet("detect", frames, "--out", tmp_path / "out")[0] == 0
    (tmp_path / "probe.html").write_text(PROBE)
    flags = "headless no-sandbox disable-gpu disable-quic no-first-run disable-background-networking disable-sync"
    flags += f" disable-component-update allow-file-access-from-files dump-dom user-data-dir={tmp_path / 'profile'}"
    command = [browser, *(f"--{flag}" for flag in flags.split()), (tmp_path / "probe.html").as_uri()]
    dom = subprocess.run(command, check=True, capture_output=True, text=True, timeout=120).stdout
    seen = json.loads(html.unescape(re.search("<body>(.*)</body>", dom, re.DOTALL)[1]))
    assert (seen["title"], seen["names"], seen["widths"]) == (NAME, ["000", NAME], [640] * 4)
    assert seen["cells"] == ["boxes", "2", "pickable", "2", "cut_by_border", "2"] and not seen["fetched"] + seen["wide"]


def test_a_long_run_is_counted_whole_and_shown_in_part():
    long = page.Page("run")
    for i in range(1000):
        long.add(Result.failed(Header(str(i)), FrameError("no_depth", "<b>")), None, None)
    text = long.html().decode()
    assert re.findall(r"<h2>(\d+)", text) == [str(i) for i in range(0, 1000, 4)]
    assert "<td>no_depth</td><td>1000</td>" in text and "<b>" not in text
