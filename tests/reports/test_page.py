"""The page that `view` writes, in a real browser."""

import shutil
from itertools import combinations

import pytest
from playwright.sync_api import expect, sync_playwright

import graphwright
from tests.support.invoking import invoke, saved
from tests.support.models import floats, onnx_model

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
BLOCK = """
    [b{0}_product] p{0} = MatMul(t{0}, w)
    [b{0}_gate] g{0} = Sigmoid(p{0})
    [b{0}_other] o{0} = Tanh(p{0})
    [b{0}_mix] m{0} = Mul(g{0}, o{0})
    [b{0}_softmax] s{0} = Softmax<axis=0>(m{0})
    [b{0}_sum] t{1} = Add(s{0}, t{0})
"""


def blocks(count, separator="/"):
    body = "".join(BLOCK.format(index, index + 1) for index in range(count))
    model = onnx_model(f"(float[n,4] t0) => (float[n,4] t{count}) {{ {body} }}", w=floats(4, 4))
    for node in model.graph.node:
        node.name = node.name.replace("_", separator)
    return model


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or pytest.skip("there is no chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def view(browser, tmp_path):
    """Opens a model's page, which must raise no error and ask for nothing but itself."""
    page = browser.new_page(viewport={"width": 1280, "height": 900}, offline=True)
    out, events = tmp_path / "page.html", []
    page.on("pageerror", lambda error: events.append(error))
    page.on("console", lambda message: events.append(message.text))
    page.on("request", lambda request: events.append(request.url))

    def opened(model, *options):
        invoke("view", saved(model, tmp_path / "model.onnx"), "-o", out, *options)
        page.goto(out.as_uri())
        return page

    yield opened
    page.close()
    assert events == [out.as_uri()]


def find(page, words):
    page.fill("#search", words)
    page.keyboard.press("Enter")


def test_a_search_opens_the_way_to_a_node_and_selects_it(view):
    page = view(blocks(12))
    expect(page.locator(".box", has_text="+ b1").first).to_be_visible()
    expect(page.locator(".box", has_text="Softmax")).to_have_count(0)
    page.keyboard.press("/")
    page.keyboard.type("softmax")
    expect(page.locator("#results")).to_contain_text("12 found")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.locator(".box.lit .title")).to_have_text("Softmax")
    expect(page.locator(".box.lit .shape")).to_have_text("f32[n, 4]")
    expect(page.locator("#panel > code")).to_have_text("b1/softmax")
    expect(page.locator("#panel .pair")).to_have_text("axis0")
    page.locator("#panel button", has_text="m1").click()
    expect(page.locator("#panel h2")).to_have_text("Multiply")
    page.locator(".box", has_text="Tanh").click()
    expect(page.locator("#panel > code")).to_have_text("b1/other")


def test_scopes_open_and_fold_and_nothing_overlaps(view):
    page = view(blocks(12))
    page.locator(".box", has_text="+ b0").click()
    expect(page.locator(".box", has_text="Sigmoid")).to_have_count(1)
    page.locator(".heading", has_text="b0").click()
    expect(page.locator(".box", has_text="Sigmoid")).to_have_count(0)
    page.click("#open-all")
    page.click("#fit")
    expect(page.locator(".box")).to_have_count(12 * 6 + 2)
    bounds = "all => all.map(r => r.getBBox()).map(b => [b.x, b.x + b.width, b.y, b.y + b.height])"
    for a, b in combinations(page.locator(".box > rect").evaluate_all(bounds), 2):
        assert a[1] < b[0] or b[1] < a[0] or a[3] < b[2] or b[3] < a[2]


def test_bodies_fold(view):
    page = view(
        onnx_model("""(float[2] x, bool c) => (y) {
            y = If(c) <then_branch = a () => (p) { p = Exp(x) },
                       else_branch = b () => (q) { q = Neg(x) }>
        }""")
    )
    expect(page.locator(".heading")).to_contain_text(["If", "then", "otherwise"])
    expect(page.locator(".box", has_text="Exp")).to_have_count(1)
    page.locator(".heading", has_text="If").click()
    expect(page.locator(".box .title")).to_have_text(["x", "c", "+ If", "y"])


def test_a_report_from_verify_colours_the_nodes_and_leads_to_the_fault(view, tmp_path):
    model, broken = blocks(2), blocks(2)
    broken.graph.node[8].op_type = "Exp"
    graphwright.save(graphwright.load(broken), tmp_path / "broken.xml")
    line = "verify", saved(model, tmp_path / "source.onnx"), tmp_path / "broken.xml", "--json"
    (tmp_path / "report.json").write_text(invoke(*line)[1])
    page = view(model, "--report", tmp_path / "report.json")
    expect(page.locator(".box.level3.lit .title")).to_have_text("Tanh")
    expect(page.locator("#panel > code")).to_have_text("b1/other")
    page.click("#fit")
    expect(page.locator(".box.level0", has_text="Sigmoid")).to_have_count(2)
    expect(page.locator(".box.level2", has_text="Multiply")).to_have_count(1)


def test_five_thousand_nodes_with_no_scopes_put_few_elements_in_the_page(view):
    page = view(blocks(834, separator="_"))
    page.click("#open-all")
    find(page, "b700_gate")
    expect(page.locator(".box.lit .title")).to_have_text("Sigmoid")
    expect(page.locator("#panel > code")).to_have_text("b700_gate")
    assert page.locator("#world > *").count() < 100


def test_hostile_names_stay_text(view):
    names = [
        "</script><script>console.log('ran')</script>",
        "<!--<script>",
        "<img src=x onerror=console.log('ran')>",
        '"]; a -> b [label=<\\N $script ${data} &amp; \u2028 __proto__',
    ]
    model = onnx_model("(float[n] x) => (y) { t = Frobnicate<note = 1>(x)  y = Relu(t) }")
    unknown, relu = model.graph.node
    model.graph.input[0].name = unknown.input[0] = names[0]
    unknown.output[0] = relu.input[0] = model.graph.name = names[1]
    unknown.op_type = unknown.attribute[0].name = names[2]
    unknown.name = model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = names[3]
    page = view(model)
    find(page, "onerror")
    expect(page.locator(".box.lit .title")).to_have_text(f"ONNX.{names[2]}")
    details = page.text_content("#panel")
    assert all(name in details for name in names)
    assert (page.locator("script").count(), page.locator("img").count()) == (2, 0)
