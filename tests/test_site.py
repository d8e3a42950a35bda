"""What a reader can do with the site of the shipped results, opened from a disk in each browser that is installed."""

import os
import re
import shutil
from urllib.parse import unquote, urlsplit

import pytest
from bs4 import BeautifulSoup
from helpers import ROOT, command, from_a_wheel
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

import effdepth
from effdepth import __version__
from effdepth.claims.verdicts import claims
from effdepth.experiments.catalogue import NOTEBOOKS
from effdepth.notebook.scraps import Executed
from effdepth.store.runs import Store

TABLE_2 = "table2_bound_by_guess"
WIDTHS = [390, 1280]
DRIVERS = {"chromium": "chromedriver", "firefox": "geckodriver"}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a site")
    finished = command("report", "--profile", "cpu", cwd=folder, env=from_a_wheel(tmp_path_factory.mktemp("wheel")))
    assert (finished.returncode, finished.stderr) == (0, "")
    return folder / "out/report/cpu"


def start(name):
    if name == "firefox":
        options = webdriver.FirefoxOptions()
        options.add_argument("-headless")
        kind, service = webdriver.Firefox, webdriver.FirefoxService
    else:
        options = webdriver.ChromeOptions()
        flags = "headless disable-gpu disable-quic no-first-run disable-sync disable-component-update"
        for flag in [*flags.split(), "disable-background-networking"]:
            options.add_argument(f"--{flag}")
        if hasattr(os, "geteuid") and os.geteuid() == 0:  # Chromium's sandbox doesn't start as root
            options.add_argument("--no-sandbox")
        kind, service = webdriver.Chrome, webdriver.ChromeService
    options.binary_location, options.enable_bidi = shutil.which(name), True
    return kind(options=options, service=service(shutil.which(DRIVERS[name])))


@pytest.fixture(scope="module", params=DRIVERS)
def browser(request):
    if not (shutil.which(request.param) and shutil.which(DRIVERS[request.param])):
        pytest.skip(f"needs {request.param} and {DRIVERS[request.param]}")
    with start(request.param) as driver:
        yield driver


class Reader:
    def __init__(self, driver, site, width):
        self.driver, self.site = driver, site
        self.resize(width)

    def resize(self, width):
        self.width, size = width, {"width": width, "height": 844}
        self.driver.browsing_context.set_viewport(context=self.driver.current_window_handle, viewport=size)

    def open(self, page):
        self.driver.get((self.site / f"{page}.html").as_uri())
        self.driver.execute_script("document.documentElement.style.scrollBehavior = 'auto'")

    def find(self, path):
        """The first element at this XPath that is displayed."""

        def shown(driver):
            return next((each for each in driver.find_elements(By.XPATH, path) if each.is_displayed()), None)

        return WebDriverWait(self.driver, 30, poll_frequency=0.05).until(shown, path)

    def click(self, path):
        element = self.find(path)
        self.driver.execute_script("arguments[0].scrollIntoView({block: 'center', behavior: 'instant'})", element)
        element.click()

    def sees(self, path):
        """The element, once it is on the screen from side to side, without any scrolling by the reader."""
        element = self.find(path)
        script = """const box = arguments[0].getBoundingClientRect();
            return box.top >= 0 && box.top < innerHeight && box.left >= 0 && box.right <= innerWidth"""
        WebDriverWait(self.driver, 30, 0.05).until(lambda driver: driver.execute_script(script, element), path)
        return element


@pytest.fixture(params=WIDTHS)
def reader(request, browser, site):
    return Reader(browser, site, request.param)


def test_the_index_opens_with_the_conclusion_and_its_picture(reader):
    reader.open("index")
    assert reader.driver.execute_script("return innerWidth") == reader.width
    summary = Executed.read(ROOT / "notebooks/executed/cpu/summary_findings.ipynb")
    assert reader.sees("//article//strong").text == summary.scraps["conclusion"].data["text"].split("**")[1]
    assert reader.sees("//article//img").get_property("naturalWidth") > 500
    assert len(reader.driver.find_elements(By.XPATH, "//article//h2[contains(., '?')]")) == 5


def test_a_cell_of_table_two_leads_to_its_trials_and_their_runs(reader):
    cell = Executed.read(ROOT / f"notebooks/executed/cpu/{TABLE_2}.ipynb").frame("cells").iloc[2]
    reader.open(TABLE_2)
    reader.click(f"//table[.//th[.='printed']]//a[.='{cell['bound']:g}']")
    section = f"//section[h3[starts-with(., '{cell['setting']}, p = {cell['guess']:g}')]]"
    reader.sees(f"{section}/h3")
    assert len(reader.driver.find_elements(By.XPATH, f"{section}//tbody/tr")) == cell["trials"]
    witness, clean, attempt = (reader.find(f"({section}//a[contains(@class, 'key')])[{at}]").text for at in (1, 2, 3))
    store = Store(ROOT / "figures/data")
    for key in (witness, clean, attempt):
        reader.click(f"{section}//a[.='{key}']")
        reader.sees(f"//section[@id='{key}']/h2")
        text, record = reader.find(f"//section[@id='{key}']").text, store.find(key)
        assert f"effdepth train --key {key} --retrain" in text
        assert "ε = 0.005" in text
        if key == witness:
            assert f"were {record.ending.found.errors} of 54200" in text
        else:
            assert re.search(r"learning_rate\s+0.1\n", text)
            assert all(str(error) in text for error in record.history[-1].layers.ncc_train_error)
        reader.driver.back()


def test_a_claim_leads_to_its_rule_and_its_verdicts_and_then_to_the_code(reader):
    statement = claims()["bound-non-vacuous"]["statement"]
    section = f"//section[h3[starts-with(., '{statement}')]]"
    reader.open("summary_verdicts")
    reader.click(f"//article//a[.='{statement}']")
    reader.sees(f"{section}/p[starts-with(., 'The rule:')]")
    assert "MNIST" in reader.sees(f"{section}//li[.//strong[.='fails']]").text
    reader.click(f"{section}//a[.='Table 2']")
    reader.sees(f"{section}/p[starts-with(., 'The rule bound-non-vacuous')]")
    reader.click('//summary[contains(., "Show the rule\'s code")]')
    assert "def bound_non_vacuous" in reader.find("//article").text


def test_the_code_above_a_figure_is_whole_in_one_fold(reader):
    reader.open("fig09_mlp_cifar10_ncc")
    folds = '(//article//img)[1]/preceding::details[summary[contains(., "Show the code")]]'
    [fold] = reader.driver.find_elements(By.XPATH, folds)
    assert re.search(r'Article\("fig09".*plots\.by_layer', fold.get_attribute("textContent"), re.DOTALL)


def test_table_two_has_p_and_the_printed_and_measured_values_on_one_screen(reader):
    reader.open(TABLE_2)
    table = "(//table[.//th[.='printed']])[1]"
    assert reader.find(table).rect["y"] < 1100
    reader.click(f"{table}//th[.='p']")
    headings = [reader.sees(f"{table}//th[.='{name}']") for name in ("network", "p", "printed", "protocol", "bound")]
    assert len({heading.rect["y"] for heading in headings}) == 1


def test_a_tap_gives_a_plot_its_full_size(reader):
    reader.open("fig13_mlp_fashion_ncc")
    picture = reader.find("(//article//img)[2]")
    assert picture.rect["width"] < min(reader.width, picture.get_property("naturalWidth"))
    reader.click("(//article//img)[2]")
    assert picture.rect["width"] == picture.get_property("naturalWidth")


def test_the_meaning_of_stand_in_is_a_click_away(reader):
    reader.open("fig01_separability_by_layer")
    reader.click("//article//a[.='stand-in']")
    assert reader.sees("//section[@id='stand-in']/p").text


def test_the_tutorial_has_tables_and_no_progress_bar(reader):
    reader.open("tutorial")
    reader.find("//table[.//th[.='error_limit']]")
    assert "hold-out error" in reader.find("//article//img").get_attribute("alt")
    assert "%|" not in reader.find("//article").text


def test_search_finds_a_notebook_and_the_manual(reader):
    reader.driver.get(f"{(reader.site / 'search.html').as_uri()}?q=witness")
    for page in ("witnesses.html", "docs/witnesses.html"):
        assert reader.find(f"//ul[@class='search']//a[starts-with(@href, '{page}')]").text


def test_search_finds_any_run_by_its_key(browser, site):
    reader = Reader(browser, site, WIDTHS[0])
    index = (site / "searchindex.js").read_text()
    assert [key for key in effdepth.runs()["key"] if key not in index] == []
    key = effdepth.runs("stress_test")["key"].iloc[-1]
    browser.get(f"{(site / 'search.html').as_uri()}?q={key}")
    reader.click("//ul[@class='search']/li[1]/a")
    reader.sees(f"//section[@id='{key}']/h2")


@pytest.mark.parametrize("page", ["table1_bounds_by_depth", "table3_earlier_bounds"])
def test_a_value_of_the_other_tables_leads_to_its_runs(browser, site, page):
    (reader := Reader(browser, site, WIDTHS[0])).open(page)
    reader.click("//table[.//th[.='printed']]//a[.='1.1']")
    reader.sees("//section[h3[contains(., 'MNIST, CONV-')]]/h3")
    reader.find("//section[h3[contains(., 'MNIST, CONV-')]]//a[contains(@class, 'key')]")


def words(browser, site, page):
    """Those that a reader sees: in all, and before the first picture or table."""
    browser.get((site / f"{page}.html").as_uri())
    script = """const article = document.querySelector('article'), whole = article.innerText;
        article.querySelector('img, table').before(' FIRST-RESULT ');
        return [whole, article.innerText.split('FIRST-RESULT')[0]]"""
    return [each.split() for each in browser.execute_script(script)]


def test_each_item_of_the_paper_opens_with_its_result(browser, site):
    for notebook in (each for each in NOTEBOOKS.values() if each.is_papers):
        _, opening = words(browser, site, notebook.name)
        assert re.search("The paper .* We found .* This is ", " ".join(opening)), notebook.id
        assert len(opening) <= 250, notebook.id


@pytest.mark.parametrize(("page", "most"), [("summary_findings", 2000), (TABLE_2, 5000)])
def test_the_main_pages_stay_short(browser, site, page, most):
    assert len(words(browser, site, page)[0]) <= most


def test_a_norm_bound_leads_to_its_runs_whose_pages_show_it(browser, site):
    (reader := Reader(browser, site, WIDTHS[1])).open("table1_bounds_by_depth")
    link = "(//table[.//th[.='Frobenius']])[1]//tr[td[.='CONV-12-50']]//a[contains(@href, 'norm-bounds-of')]"
    value = reader.find(link).text
    reader.click(link)
    reader.click("//section[h3[starts-with(., 'Norm bounds of MNIST, CONV-12-50')]]//a[contains(@class, 'key')]")
    assert f"L1,∞ {value}" in reader.find("//div[@class='runs']/section").text


def test_a_list_of_runs_tells_its_rows_apart_and_ends_with_the_dead(site):
    rows = BeautifulSoup((site / "runs" / f"{TABLE_2}.html").read_text(), "html.parser").select(".all > table > tr")
    described = [tuple(cell.text for cell in row("td") if not cell.a) for row in rows]
    are_dead = ["dead" in row.get("class", ()) for row in rows]
    assert len(set(described)) == len(rows)
    assert (are_dead, any(are_dead)) == (sorted(are_dead), True)


@pytest.mark.parametrize(
    ("page", "heading"), [("fig09_mlp_cifar10_ncc", "d(0.005)"), ("table1_bounds_by_depth", "Frobenius")]
)
def test_the_network_stays_in_sight_while_a_table_is_scrolled(browser, site, page, heading):
    (reader := Reader(browser, site, WIDTHS[0])).open(page)
    table = f"(//table[.//th[.='{heading}']])[1]"
    reader.click(f"{table}//th[last()]")
    assert reader.sees(f"{table}//th[1]").text == "network"


def test_every_page_fits_and_shows_the_links_to_the_paper_and_the_rest(browser, site):
    reader = Reader(browser, site, WIDTHS[0])
    script = """const page = document.documentElement;
        const inSight = [...document.querySelectorAll('.announcement a')].filter(
            (link) => link.getBoundingClientRect().left >= 0 && link.getBoundingClientRect().right <= innerWidth);
        return [innerWidth, page.scrollWidth <= page.clientWidth, inSight.map((link) => link.textContent).join(' ')]"""
    for page in [*site.glob("*.html"), *site.glob("docs/*.html"), site / "runs" / f"{TABLE_2}.html"]:
        if page.name == "genindex.html":
            continue
        browser.get(page.as_uri())
        for width in WIDTHS:
            reader.resize(width)
            found, fits, links = browser.execute_script(script)
            assert (found, fits) == (width, True), page.name
            assert re.fullmatch(rf"Paper Manual Notebooks? (Runs )?Version {__version__}", links), page.name


def test_every_link_has_its_target_and_nothing_is_fetched_from_outside(site):
    pages = {path: BeautifulSoup(path.read_text(), "html.parser") for path in site.rglob("*.html")}
    places = {str(path): {""} for path in site.rglob("*") if path.is_file()}
    for path, page in pages.items():
        places[str(path)] |= {each["id"] for each in page.find_all(id=True)}
    for path, page in pages.items():
        for tag, link in {(each.name, each.get("href", each.get("src"))) for each in page.find_all()}:
            if link is None:
                continue
            if (address := urlsplit(link)).scheme:
                assert tag == "a" or address.scheme == "data", (path.name, link)
            else:
                target = os.path.normpath(path.parent / unquote(address.path)) if address.path else str(path)
                assert unquote(address.fragment) in places.get(target, ()), (path.name, link)
        assert all(len(picture["alt"]) > 20 for picture in page.find_all("img"))
        assert not any("\\" in formula.text for formula in page.find_all("math"))  # a command that wasn't understood
    assert pages[site / "theory.html"].select("math msqrt")
    assert not [file for file in site.rglob("*.css") if re.search(r"(url\(|@import)\W*http", file.read_text())]
