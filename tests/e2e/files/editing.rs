//! Bytes that the model did not mean to change stay, and an edit that has one meaning is made.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};

use super::caller::*;
use crate::support::*;

#[test]
fn a_file_that_is_read_and_written_back_keeps_its_legacy_bytes_and_each_line_end() {
    let server = Server::start(|request| match request.step() {
        0 => Reply::calls([read("f")]),
        1 => Reply::calls([write("f", &request.result().replace('1', "22").replace("last", "new\nlast"), "overwrite")]),
        _ => Reply::text("Done"),
    });
    let project = Project::new(&server, SOLO);
    project.write("f", b"\x93caf\xe9\x94\r\n1 \x80\nplain\r\nlast\r\n");
    project.run("Go").exits(0);
    assert_eq!(fs::read(project.path("f")).unwrap(), b"\x93caf\xe9\x94\r\n22 \x80\nplain\r\nnew\r\nlast\r\n");
}

#[test]
fn a_match_that_differs_only_in_indentation_or_quotes_keeps_the_files_own() {
    let cases = [
        (
            "f() {\n\tif a {\n\t\tb\n\t}\n}\n",
            "    if a {\n        b",
            "    if a {\n        c\n        b",
            "f() {\n\tif a {\n\t\tc\n\t\tb\n\t}\n}\n",
        ),
        (
            "if a:\r\n    if b:\r\n        c\r\n",
            "\tif b:\n\t\tc",
            "\tif b:\n\t\tc\n\td",
            "if a:\r\n    if b:\r\n        c\r\n    d\r\n",
        ),
        (
            "a:\n  b:\n    c: 1\n",
            "a:\n    b:\n        c: 1",
            "a:\n    b:\n        c: 1\n        d: 2",
            "a:\n  b:\n    c: 1\n    d: 2\n",
        ),
        ("She said “it’s late”.\n", "\"it's late\"", "\"it's early\"", "She said “it’s early”.\n"),
        ("print(\"late\")\n", "print(“late”)", "print(“early”)", "print(\"early\")\n"),
    ];
    let caller = Caller::with("");
    cases.iter().enumerate().for_each(|(n, (before, ..))| caller.write(n.to_string(), before));
    caller.expect(cases.iter().enumerate().map(|(n, (_, old, new, _))| (edit(&n.to_string(), old, new), "Edited")));
    cases.iter().enumerate().for_each(|(n, (.., after))| assert_eq!(caller.read(n.to_string()), *after));
}

#[test]
fn a_loose_match_is_refused_if_it_has_two_meanings_or_the_wrong_depth() {
    let caller = Caller::with("");
    let files = [
        ("go", "f {\n\tx()\n\tif {\n\t\tx()\n\t}\n}\n"),
        ("txt", "‘a’ and ’a‘\n"),
        ("py", "if a:\n    if b:\n        c\n        d\n"),
    ];
    files.iter().for_each(|(path, text)| caller.write(path, text));
    caller.expect([
        (edit("go", "    x()", "    y()"), "is like 2 places"),
        (edit("txt", "'a'", "'b'"), "is like 2 places"),
        (edit("py", "    c\n    d", "    if c:\n        d"), "not found"),
        (edit("txt", "and '", "and ’"), "Nothing changed"),
    ]);
    files.iter().for_each(|(path, text)| assert_eq!(caller.read(path), *text));
}

#[test]
fn a_miss_shows_the_nearest_lines_to_an_agent_that_may_read_them() {
    let caller =
        Caller::with("governance_config: {policy: {deny: [{capability: workspace.files.read, target: {path: shut}}]}}");
    let filler = (0..400).map(|n| format!("setting_{n} = {n}\n")).collect::<String>();
    let text = format!("{filler}def connect(host):\n    return dial(host, retries=4711)\n{filler}");
    ["open", "shut"].iter().for_each(|path| caller.write(path, &text));
    let [open, shut] =
        caller.make(["open", "shut"].map(|path| edit(path, "def connect(host):\n    return dial(host)", "")));
    assert_has(&open, "from line 400:\nsetting_399 = 399\ndef connect(host):\n    return dial(host, retries=4711)\n");
    assert!(open.len() < 300, "{open}");
    assert_has(&shut, "not found");
    assert_lacks(&shut, "4711");
}

#[test]
fn a_hard_link_is_kept_by_an_edit_its_undo_and_its_redo() {
    let caller = Caller::with("");
    caller.write("a", "a long walrus\n");
    fs::hard_link(caller.path("a"), caller.path("twin")).unwrap();
    let both_hold = |text: &str| {
        assert_eq!([caller.read("a"), caller.read("twin")], [text; 2]);
        assert_eq!(caller.path("a").metadata().unwrap().nlink(), 2);
        assert_eq!(fs::read_dir(&caller.workspace).unwrap().count(), 3);
    };
    caller.make([edit("a", "a long walrus", "otter")]);
    both_hold("otter\n");
    caller.omni(&["undo", "last"]).exits(0);
    both_hold("a long walrus\n");
    caller.omni(&["redo", "last"]).exits(0);
    both_hold("otter\n");
}

#[test]
fn a_read_only_file_is_refused_by_name() {
    let caller = Caller::with("");
    caller.write("frozen", "old");
    fs::set_permissions(caller.path("frozen"), fs::Permissions::from_mode(0o444)).unwrap();
    let changes = [
        edit("frozen", "old", "new"),
        write("frozen", "new", "overwrite"),
        write("frozen", "new", "append"),
        delete("frozen"),
    ];
    caller.expect([(read("frozen"), "old")].into_iter().chain(changes.map(|call| (call, "frozen is read-only"))));
    assert_eq!(caller.read("frozen"), "old");
}
