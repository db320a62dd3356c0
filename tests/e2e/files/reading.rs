use super::caller::*;
use crate::support::*;

#[test]
fn a_default_agents_first_request_is_small() {
    let caller = Caller::with("");
    caller.make([]);
    let request = caller.server.last();
    assert_eq!(request.tools().len(), 9);
    let tools = request.body["tools"].to_string().len();
    assert!(tools < 2_400 && request.bytes.len() <= 3_500, "{tools} bytes of tools in {}", request.bytes.len());
}

#[test]
fn following_the_pages_gives_the_whole_file() {
    let text: String =
        (1..=4_500).map(|n| format!("line {n}\n")).chain(["é€".repeat(20_000), "\nend\n".into()]).collect();
    let server = Server::start(|request| {
        let result = request.result();
        let mut arguments = json!({"path": "long.txt"});
        match result.rsplit_once("continue with ") {
            None if request.step() > 0 => return Reply::text("done"),
            None => {}
            Some((_, next)) => {
                for (name, value) in next.trim_end_matches(']').split(", ").filter_map(|pair| pair.split_once('=')) {
                    arguments[name] = value.parse().unwrap();
                }
            }
        }
        Reply::call("read_file", arguments)
    });
    let project = Project::new(&server, &solo(""));
    project.write("long.txt", &text);
    project.run("Read").exits(0);

    let pages = server.last().said_by("tool");
    assert!(pages.len() > 5 && pages.iter().all(|page| page.len() < 33_000));
    let body = |page: &String| page.split("[lines ").next().unwrap().split("\n[line ").next().unwrap().to_owned();
    assert!(pages.iter().map(body).collect::<String>() == text);
}

#[test]
fn files_as_people_save_them_read_and_search_alike() {
    let caller = Caller::with("");
    caller.write("d/bom.txt", "\u{feff}één\ntwo\n");
    caller.write("d/crlf.txt", "één\r\ntwo\r\n");
    caller.write("d/wide.txt", "\u{feff}één\r\ntwo\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    let [found, texts @ ..] = caller.make([grep("^één$"), read("d/bom.txt"), read("d/crlf.txt"), read("d/wide.txt")]);
    assert_eq!(found, "d/bom.txt:1:één\nd/crlf.txt:1:één\nd/wide.txt:1:één");
    assert_eq!(texts, ["één\ntwo\n"; 3]);
}

#[test]
fn bad_calls_say_what_is_wrong_and_the_run_goes_on() {
    let caller = Caller::with("");
    caller.write("a.txt", "one\ntwo\nthree\n");
    caller.write("d/empty", "");
    caller.write("picture.png", b"\x89PNG\0\0");
    caller.program("mkfifo").args(["pipe"]).run().exits(0);
    caller.link("loop", "loop");
    let window = |arguments: Value| ("read_file", arguments);
    caller.expect([
        (window(json!({"path": "a.txt", "offset": "2", "limit": 1.0})), "two\n[lines 2-2; there is more"),
        (window(json!({"path": "a.txt", "offset": 1e30})), "past its last line, 3"),
        (window(json!({"path": "a.txt", "column": 1e30})), "past the end of line 1"),
        (window(json!({"path": "a.txt", "offset": -1})), "offset: expected a positive number"),
        (window(json!({"file": "a.txt"})), "unknown field `file`"),
        (window(json!({})), "missing field `path`"),
        (read("d/empty"), "empty"),
        (read("nothing"), "nothing does not exist"),
        (read("d"), "d is a folder"),
        (read("picture.png"), "not a text file"),
        (read("pipe"), "not a regular file"),
        (read("loop"), "loop"),
        (read("a\0b"), "NUL"),
        (ls("nowhere"), "nowhere does not exist"),
        (grep("("), "not a valid regex"),
        (grep("(a{1000}){1000}{1000}"), "not a valid regex"),
        (glob("[a"), "not valid"),
        (glob(&format!("{}a{}", "{a,".repeat(240), "}".repeat(240))), "too long"),
    ]);
}

#[test]
fn searches_respect_gitignore_and_come_in_order() {
    let caller = Caller::with("");
    for path in ["src/b.rs", "src/deep/a.rs", "top.rs", "src/notes.md", ".github/ci.yml", "build/out.rs"] {
        caller.write(path, "first\nneedle\n");
    }
    caller.write(".gitignore", "build/\n");
    for in_repository in [false, true] {
        if in_repository {
            caller.git_init();
        }
        let included = ("grep", json!({"pattern": "(?i)NEEDLE", "path": "src", "include": "*.{md,yml}"}));
        let [anywhere, anchored, absolute, found, included, listed, none] = caller.make([
            glob("*.rs"),
            glob("src/*.rs"),
            glob("/workspace/src/**/a.rs"),
            grep("needle|repositoryformatversion"),
            included,
            ls("src"),
            grep("absent"),
        ]);
        assert_eq!(anywhere, "src/b.rs\nsrc/deep/a.rs\ntop.rs");
        assert_eq!([anchored, absolute], ["src/b.rs", "src/deep/a.rs"]);
        let files: Vec<_> = found.lines().map(|line| line.trim_end_matches(":2:needle")).collect();
        assert_eq!(files, [".github/ci.yml", "src/b.rs", "src/deep/a.rs", "src/notes.md", "top.rs"]);
        assert_eq!([included, listed], ["src/notes.md:2:needle", "b.rs\ndeep/\nnotes.md"]);
        assert_has(none, "[no matches]\n[ignored files were left out");
    }
}

#[test]
fn ignored_files_are_searched_when_they_are_named() {
    let caller = Caller::with("");
    for path in ["logs/a.log", "logs/old/b.log", "logs/README", "build/dist/c.js", "web/app.js", "web/dist/d.js"] {
        caller.write(path, "needle");
    }
    caller.write("logs/.env", "needle");
    caller.write(".gitignore", "*.log\nbuild/\ndist/\n.env\n");
    caller.git_init();
    let within = |path: &str| ("grep", json!({"pattern": "needle", "path": path}));
    let including = |glob: &str| ("grep", json!({"pattern": "needle", "include": glob}));
    let left_out = "[no matches]\n[ignored files were left out: to search them, give their folder or file as `path`]";
    let cases = [
        (within("logs"), "logs/README\nlogs/a.log\nlogs/old/b.log\n[files left out as secret, or by policy: 1]"),
        (within("logs/a.log"), "logs/a.log"),
        (within("build"), "build/dist/c.js"),
        (within("web"), "web/app.js"),
        (including("web/dist/*"), "web/dist/d.js"),
        (including("b.log"), "logs/old/b.log"),
        (glob("logs/*.log"), "logs/a.log"),
        (glob("./build/**/*.js"), "build/dist/c.js"),
        (glob("/workspace/build/dist/c.js"), "build/dist/c.js"),
        (("glob", json!({"pattern": "dist/*", "path": "web"})), "web/dist/d.js"),
        (glob("*.js"), "web/app.js"),
        (glob("*.log"), left_out),
        (glob("web/**/d.js"), left_out),
        (("grep", json!({"pattern": "absent", "path": "logs/old"})), "[no matches]"),
    ];
    for ((call, expected), result) in cases.iter().zip(caller.make(cases.clone().map(|(call, _)| call))) {
        assert_eq!(result.replace(":1:needle", ""), *expected, "{call:?}");
    }
}

#[test]
fn a_search_with_too_many_results_gives_the_first_and_says_so() {
    let caller = Caller::with("");
    (0..600).for_each(|n| caller.write(format!("d{}/{n:03}", n / 50 + 10), "hit\n"));
    let [found, listed] = caller.make([grep("^hit"), glob("d*/*")]);
    assert_has(&found, "d13/199:1:hit\n[these are the first 200");
    assert_has(&listed, "d19/499\n[these are the first 500");
    assert_eq!([found.lines().count(), listed.lines().count()], [201, 501]);
}
