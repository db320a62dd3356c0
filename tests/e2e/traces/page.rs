use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use super::{audit_with_a_long_pause, finished_audit};
use crate::support::*;

/// Opens the project's trace in Chromium, and gives the value of the last expression of `script`.
fn browse(project: &Project, script: &str) -> Value {
    project.omni(&["trace", "--html", "trace.html"]).exits(0);
    let probe = format!(
        r#"<script>
        const text = (selector) => [...document.querySelectorAll(selector)].map((node) => node.textContent);
        const search = (words) => Object.assign(byId("search"), {{ value: words }}).dispatchEvent(new Event("input"));
        {{ const found = (() => {{ {script} }})(); document.documentElement.textContent = encodeURI(JSON.stringify(found)); }}
        </script></body>"#
    );
    project.write("probed.html", project.read("trace.html").replace("</body>", &probe));
    let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
                 --disable-component-update --disable-sync --window-size=1300,800 --dump-dom";
    let as_root = rustix::process::geteuid().is_root().then_some("--no-sandbox");
    let profile = format!("--user-data-dir={}", project.root.join("chromium").display());
    let chromium = project.program("chromium").args(flags.split_whitespace().chain(as_root)).args([profile]);
    let page = chromium.args([project.path("probed.html")]).run().exits(0).stdout;
    let encoded = page.split(['<', '>']).find(|part| part.starts_with('%')).expect("the page's script ran");
    let form = encoded.replace('+', "%2B").replace('=', "%3D").replace("&amp;", "%26");
    serde_json::from_str(&url::form_urlencoded::parse(form.as_bytes()).next().unwrap().0).unwrap()
}

const MARKUP: &str = "</script><!--<img src=x onerror=\"document.title='owned'\">";

fn answered_with_markup() -> Project {
    let server = Server::steps([Reply::call("grep", json!({"pattern": MARKUP})), Reply::text(MARKUP)]);
    let project = Project::new(&server, "agents: {lead: {system_instruction: You answer.}}");
    project.run(MARKUP).exits(0);
    project
}

#[test]
fn the_page_is_one_file_that_holds_no_markup_of_a_models() {
    let project = answered_with_markup();
    assert_eq!(project.omni(&["trace", "--html", "t.html"]).exits(0).stdout, "");
    let page = project.read("t.html");
    assert_has(&page, "onerror");
    for part in ["<img", "<!--", "<link", "<script src", "https://"] {
        assert_lacks(&page, part);
    }
}

#[test]
fn the_page_is_private_even_in_place_of_a_public_file_and_goes_with_json() {
    let project = finished_audit();
    project.write("t.html", "old");
    fs::set_permissions(project.path("t.html"), Permissions::from_mode(0o644)).unwrap();
    let trace = project.omni(&["trace", "--html", "t.html", "--json"]).exits(0).json();
    assert_has(project.read("t.html"), trace["family"][2]["run_id"].text());
    assert_eq!(project.path("t.html").metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
#[ignore = "needs chromium"]
fn a_long_pause_is_a_line_in_the_timeline() {
    let script = r##"
        const first = [...document.querySelectorAll("#runs .run:first-child i")];
        const stops = first.filter((node) => node.className === "stop").map((node) => [node.title, node.style.width]);
        return { stops, axis: text("#axis span").join(), totals: text("#totals div") };
    "##;
    let found = browse(&audit_with_a_long_pause(&["approve", "last", "--resume"]), script);
    assert_eq!(found["stops"], json!([["stopped: 5h 0m", "0%"]]));
    assert_lacks(found["axis"].text(), "h");
    assert!(found["totals"].items().contains(&json!("stopped5h 0m")), "{found}");
}

#[test]
#[ignore = "needs chromium"]
fn markup_is_shown_as_text() {
    let found = browse(&answered_with_markup(), "return [text('#detail pre'), document.images.length]");
    assert_eq!((found[0].items().last().unwrap().text(), &found[1]), (MARKUP, &json!(0)));
}

#[test]
#[ignore = "needs chromium"]
fn the_page_shows_runs_and_approvals_and_has_search_and_two_themes() {
    let script = r##"
        const background = () => getComputedStyle(document.body).backgroundColor;
        const found = { rows: text("#runs .run"), approvals: text(".approval"), totals: text("#totals dd") };
        found.themes = [background(), (byId("theme").click(), background())];
        search("PRIVATE finding");
        return { ...found, hits: text("#runs .run:not(.context)"), marks: text("details[open] mark") };
    "##;
    let found = browse(&finished_audit(), script);
    assert_eq!(found["rows"].items().len(), 3);
    assert_has(found["approvals"][0].text(), "Approved by ada: go ahead");
    assert!(found["totals"].items().contains(&json!("$0.06")), "{found}");
    assert_ne!(found["themes"][0], found["themes"][1]);
    assert_eq!((found["hits"].items().len(), &found["marks"]), (1, &json!(["private finding"])));
    assert_has(found["hits"][0].text(), "good");
}

#[test]
#[ignore = "needs chromium"]
fn a_thousand_agents_are_drawn_only_as_they_come_into_sight() {
    let server = Server::start(|request| Reply::text(format!("Saw {}.", request.task())));
    let project = Project::new(&server, "agents: {lead: {system_instruction: You look.}}");
    let items: String = (0..1000).map(|n| format!("item{n}\n")).collect();
    project.command(&["map", "-j", "50", "{}"]).stdin(items).run().exits(0);
    let script = r##"
        const drawn = text("#runs .run").length;
        byId("scroller").scrollTop = 1e6;
        byId("scroller").dispatchEvent(new Event("scroll"));
        const last = text("#runs .run").pop();
        search("saw item777.");
        return { drawn, last, count: text("#count")[0], shown: text("#detail h2")[0] };
    "##;
    let found = browse(&project, script);
    assert!((10..100).contains(&found["drawn"].as_u64().unwrap()), "{found}");
    assert_has(found["last"].text(), "item999");
    assert_has(found["shown"].text(), "item777");
    assert_eq!(found["count"], "1 of 1001");
}
