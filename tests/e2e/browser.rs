//! The page in Chromium. With `SCREENSHOTS=FOLDER`, a picture of each page is left there.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use serde_json::json;

use crate::lab::{Browser, Request, World, chart, folder, values, wait_for};

const PAGES: [&str; 6] = [
    "/",
    "/outdated",
    "/promotions",
    "/applications/argocd/search",
    "/applications/argocd/cache",
    "/applications/argocd/nobody",
];

/// `demo --serve`, once its scan has ended.
struct Demo {
    child: Child,
    root: String,
    _world: World,
}

impl Demo {
    fn start() -> Self {
        let w = World::without_cluster();
        let mut child = w.command(&["demo", "--serve"]).stdout(Stdio::piped()).spawn().unwrap();
        let line = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let root = line.rsplit(' ').next().unwrap().trim_end_matches('/').to_owned();
        wait_for("the scan", || Request::new("GET", format!("{root}/outdated")).send().text().contains("Scanned"));
        Self { child, root, _world: w }
    }

    fn show(&self, browser: &Browser, path: &str) {
        browser.open(&format!("{}{path}", self.root));
    }
}

impl Drop for Demo {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}

fn listed(browser: &Browser) -> String {
    browser.texts("table.rows a.name").join(" ").replace("argocd/", "")
}

#[test]
#[ignore = "needs Chromium"]
fn each_route_is_reached_by_its_links() {
    let (demo, browser) = (Demo::start(), Browser::start());
    demo.show(&browser, "/");
    assert_eq!(browser.texts("h2")[0], "Needs a person 4");
    assert!(browser.texts(".counts strong").iter().all(|count| count != "0"), "the demo has every state");
    browser.click("a[href='/applications/argocd/search']");
    browser.arrives_at("/applications/argocd/search");
    assert_eq!(browser.texts(".diff del, .diff ins"), ["-  tag: \"0.8.2\"", "+  tag: \"0.8.5\""]);
    assert!(
        browser.texts("tr.wins")[0].starts_with("shop/search.yaml")
            && browser.text().contains("outside the range 0.8.x")
    );
    browser.click("nav a[href='/outdated']");
    browser.arrives_at("/outdated");
    assert!(
        ["8.0.2-alpine major", "chart default", "no rule", "403 Forbidden"]
            .iter()
            .all(|words| browser.text().contains(words))
    );
    browser.click("nav a[href='/promotions']");
    browser.arrives_at("/promotions");
    let left = |name: &str| {
        browser.eval(&format!("document.querySelector('svg a[href$={name}]').getBoundingClientRect().x")).as_f64()
    };
    assert!(left("web-dev") < left("web-staging") && left("web-staging") < left("web-production"));
    assert!(browser.texts("svg a[href$=web-production] text").join("|").ends_with("web 1.9.3|soaking, 12m left"));
    browser.click("svg a[href$=web-production]");
    browser.arrives_at("/applications/argocd/web-production");
    assert_eq!(browser.complaints(), [""; 0]);
    for wrong in ["/nowhere", "/applications/argocd/nobody", "/?state=broken"] {
        demo.show(&browser, wrong);
        browser.click("main a.button");
        browser.arrives_at("/");
    }
}

#[test]
#[ignore = "needs Chromium"]
fn the_search_and_the_filters_stay_in_the_address() {
    let (demo, browser) = (Demo::start(), Browser::start());
    demo.show(&browser, "/");
    browser.click("input[name=q]");
    browser.press(&format!("SHOP/api{}", Browser::ENTER));
    browser.arrives_at("/?q=SHOP%2Fapi&state=&project=&kind=");
    assert_eq!(listed(&browser), "api-america api-europe api-staging");
    browser.click(".counts a.held");
    browser.arrives_at("/?q=SHOP%2Fapi&state=held");
    assert_eq!(listed(&browser), "api-america api-europe");
    browser.click("a.clear");
    browser.arrives_at("/");
    for control in ["option[value=platform]", "option[value=chart]", "button"] {
        browser.click(control);
    }
    browser.arrives_at("/?q=&state=&project=platform&kind=chart");
    assert_eq!(
        (listed(&browser).as_str(), browser.texts("option:checked").join(" ").as_str()),
        ("ingress", "Any platform Charts")
    );
    demo.show(&browser, "/outdated?q=auth");
    assert_eq!(listed(&browser), "");
    browser.click("input[name=all]");
    browser.click("button");
    browser.arrives_at("/outdated?q=auth&project=&kind=&all=true");
    assert_eq!(listed(&browser), "auth auth");
    demo.show(&browser, "/?project=nobodys");
    assert!(browser.text().contains("No Application here is in a project called “nobodys”"));
}

#[test]
#[ignore = "needs Chromium"]
fn the_keyboard_reaches_everything_and_its_place_is_seen() {
    let (demo, browser) = (Demo::start(), Browser::start());
    for path in ["/promotions", "/"] {
        demo.show(&browser, path);
        let controls = "[...document.querySelectorAll('a, input, select, button, [tabindex=\"0\"]')]";
        for index in 0..browser.eval(&format!("{controls}.length")).as_u64().unwrap() {
            browser.press(Browser::TAB);
            let place = format!(
                "[{controls}.indexOf(document.activeElement), getComputedStyle(document.activeElement).outlineStyle]"
            );
            assert_eq!(browser.eval(&place), json!([index, "solid"]), "{path}");
        }
    }
    demo.show(&browser, "/");
    browser.press(&[Browser::TAB, Browser::ENTER].concat());
    browser.press(&[Browser::TAB, Browser::ENTER].concat());
    browser.arrives_at("/applications/argocd/ledger");
}

/// The lowest contrast of any text to its background, by the formula of WCAG, and the page's own lightness.
const CONTRAST: &str = r"(() => {
  const light = colour => {
    const [r, g, b] = colour.match(/[\d.]+/g).map(v => v / 255).map(v => v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b;
  };
  const behind = node => {
    const colour = getComputedStyle(node).backgroundColor;
    return colour == 'rgba(0, 0, 0, 0)' ? behind(node.parentElement) : light(colour);
  };
  const withText = [...document.body.querySelectorAll(':not(title)')].filter(node => [...node.childNodes].some(child => child.data?.trim()));
  const ratios = withText.map(node => {
    const pair = [light(getComputedStyle(node)[node instanceof SVGElement ? 'fill' : 'color']), behind(node)];
    return (Math.max(...pair) + 0.05) / (Math.min(...pair) + 0.05);
  });
  return [Math.min(...ratios), behind(document.body)];
})()";

#[test]
#[ignore = "needs Chromium"]
fn each_page_fits_a_phone_and_can_be_read_in_light_and_dark() {
    let (demo, browser) = (Demo::start(), Browser::start());
    for (width, scheme) in [(1280, "light"), (900, "dark"), (360, "light"), (360, "dark")] {
        browser.emulate(width, scheme);
        for path in PAGES {
            demo.show(&browser, path);
            browser.screenshot(&format!("{width}-{scheme}{}", path.replace('/', "-")));
            assert_eq!(
                browser.eval("document.documentElement.scrollWidth - document.documentElement.clientWidth"),
                0,
                "{path} at {width}"
            );
            let [contrast, lightness]: [f64; 2] = serde_json::from_value(browser.eval(CONTRAST)).unwrap();
            assert!(
                contrast >= 4.5 && (lightness < 0.1) == (scheme == "dark"),
                "{path}, {scheme}: {contrast}, {lightness}"
            );
        }
    }
}

#[test]
#[ignore = "needs Chromium and the servers"]
fn markup_in_names_tags_and_errors_stays_text() {
    const MARKUP: &str = "<img src=x onerror=alert(1)>";
    let (w, browser) = (World::new(), Browser::start());
    let (repo, web) = w.shop(&[("promote-from", "tag")]);
    let whole = format!("\"'></svg></title>{MARKUP}");
    repo.commit("main", &[("tag.yaml", &values(&web, &json!(format!("{{{{{MARKUP}")).to_string()))]);
    w.ref_app("tag", &repo, &web, &[]);
    w.sync("tag", "", &[&format!("{web}:<b>bold")], 0);
    w.app("alias", &chart(&json!({})), &web, &[("image-list", &format!("<b>bold</b>={web},{whole}"))]);
    w.app("path", &folder(&repo, &whole), &web, &[]);
    w.patch("Application", "path", &json!({"spec": {"project": whole}}));
    repo.commit("main", &[("error.yaml", &values(&web, "1.0.0"))]);
    w.ref_app("error", &repo, &web, &[]);
    repo.hook(&format!("echo '{MARKUP}'; exit 1"));
    let daemon = w.daemon(&["--interval", "1h", "--ui-address=0"]);
    daemon.wait_until_it_says("Processing results");
    wait_for("the scan", || daemon.visit("/outdated").text().contains("Scanned"));
    let file = w.file(
        "outdated.html",
        &w.call(&["outdated", "-o", "html", "--suggest", "--application-namespace", &w.namespace]).stdout,
    );
    let encoded: String = url::form_urlencoded::byte_serialize(whole.as_bytes()).collect();
    let paths = ["tag", "alias", "path", "error", &encoded].map(|name| format!("/applications/{}/{name}", w.namespace));
    let paths = paths.into_iter().chain(["/".into(), "/outdated".into(), "/promotions".into()]);
    let paths = paths.chain(["q", "project", "state"].map(|key| format!("/?{key}={encoded}")));
    let urls = paths.map(|path| format!("http://127.0.0.1:{}{path}", daemon.page));
    for url in urls.chain([format!("file://{}", file.display())]) {
        browser.open(&url);
        assert_eq!(browser.eval("document.querySelectorAll('img, script, [onerror]').length"), 0, "{url}");
        assert!(!browser.texts("b").concat().contains("bold"), "{url}");
        let shown = browser.eval("document.body.textContent + (document.querySelector('[name=q]')?.value ?? '')");
        assert!(shown.as_str().unwrap().contains("<img") || url.ends_with("promotions"), "{url}: {shown}");
    }
    assert_eq!(
        browser.eval("getComputedStyle(document.body).marginTop"),
        "0px",
        "the file's own policy lets its style in"
    );
}
