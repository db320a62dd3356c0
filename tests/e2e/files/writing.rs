use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::caller::*;
use crate::support::*;

#[test]
fn files_are_created_edited_moved_and_deleted() {
    let caller = Caller::with("");
    let all = ("edit_file", json!({"path": "d/a.txt", "old_str": "x", "new_str": "y", "replace_all": true}));
    caller.write("other.txt", "aaa");
    caller.expect([
        (("write_file", json!({"path": "d/a.txt", "content": "old\n"})), "Created d/a.txt"),
        (("write_file", json!({"path": "d/a.txt", "content": "lost"})), "d/a.txt exists"),
        (write("/workspace/d/a.txt", "x x\n", "overwrite"), "Wrote d/a.txt"),
        (write("./d/../d/a.txt", "end\n", "append"), "Appended to d/a.txt"),
        (write("d/a.txt", "", "replace"), "expected one of `create`, `overwrite`, `append`"),
        (write("d", "", "overwrite"), "d is a folder"),
        (write(".", "", "overwrite"), "is a folder"),
        (edit("d/a.txt", "x", "y"), "occurs 2 times"),
        (edit("other.txt", "aa", "b"), "occurs 2 times"),
        (edit("d/a.txt", "z", "y"), "not found"),
        (edit("d/a.txt", "", "y"), "old_str must"),
        (all, "in 2 places"),
        (edit("d/a.txt", "end", "End"), "Edited d/a.txt"),
        (rename("d/a.txt", "other.txt"), "other.txt exists"),
        (rename("d/a.txt", "other.txt/below"), "Not a directory"),
        (rename("d", "e"), "d is a folder"),
        (rename("d/a.txt", "e/b.txt"), "Moved d/a.txt to e/b.txt"),
        (delete("other.txt"), "Deleted other.txt"),
        (delete("./other.txt"), "does not exist"),
        (ls("."), "agents.yaml\ne/"),
    ]);
    assert_eq!(caller.read("e/b.txt"), "y y\nEnd\n");
    assert_eq!(fs::read_dir(&caller.workspace).unwrap().count(), 2);
}

#[test]
fn changes_keep_the_mode_the_encoding_and_the_line_ends() {
    type Save = fn(&str) -> Vec<u8>;
    let forms: [(&str, Save); 5] = [
        ("plain", |text| text.into()),
        ("crlf", |text| text.replace('\n', "\r\n").into()),
        ("bom", |text| format!("\u{feff}{text}").into()),
        ("le", |text| {
            format!("\u{feff}{text}").replace('\n', "\r\n").encode_utf16().flat_map(u16::to_le_bytes).collect()
        }),
        ("be", |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect()),
    ];
    let caller = Caller::with("");
    let holds = |expected: &str| {
        for (name, save) in forms {
            assert_eq!(fs::read(caller.path(name)).unwrap(), save(expected), "{name}");
            assert_eq!(fs::metadata(caller.path(name)).unwrap().permissions().mode() & 0o777, 0o750, "{name}");
        }
    };
    for (name, save) in forms {
        caller.write(name, save("a\nb\n"));
        fs::set_permissions(caller.path(name), fs::Permissions::from_mode(0o750)).unwrap();
    }
    let calls = forms.iter().flat_map(|(name, _)| [edit(name, "a\nb", "é\n🦀\nb"), write(name, "c\n", "append")]);
    caller.prepare(calls).run().exits(0);
    holds("é\n🦀\nb\nc\n");
    let calls = forms.iter().flat_map(|(name, _)| [read(name), write(name, "new\ntext\n", "overwrite")]);
    caller.prepare(calls).run().exits(0);
    holds("new\ntext\n");
}

#[test]
fn an_edit_leaves_legacy_bytes_and_mixed_line_ends_alone() {
    let caller = Caller::with("");
    caller.write("latin", b"caf\xe9 one\r\ntwo\nthree\nfour\n");
    caller.expect([(edit("latin", "one\ntwo", "1\n2"), "Edited"), (edit("latin", "four", "vi\u{e8}r"), "only ASCII")]);
    assert_eq!(fs::read(caller.path("latin")).unwrap(), b"caf\xe9 1\r\n2\nthree\nfour\n");
}

#[test]
fn a_write_goes_through_a_link_and_a_delete_does_not() {
    let caller = Caller::with("");
    caller.write("real.txt", "old");
    caller.link("link.txt", "real.txt");
    caller.make([edit("link.txt", "old", "new"), rename("link.txt", "moved.txt")]);
    assert!(caller.path("moved.txt").is_symlink());
    caller.make([delete("moved.txt")]);
    assert_eq!(caller.read("real.txt"), "new");
    assert!(!caller.exists("moved.txt"));
}

#[test]
fn agents_editing_one_file_never_lose_an_edit_even_with_few_descriptors() {
    let server = Server::start(|request| match (request.step(), request.task()) {
        (0, item) => Reply::calls([
            edit("shared.txt", &format!("<{item}>"), &format!("[{item}]")),
            write("log.txt", &format!("{item}\n"), "append"),
            grep("absent"),
        ]),
        _ => Reply::text(request.result()),
    });
    let project = Project::new(&server, &solo(""));
    let items: Vec<_> = (0..100).map(|n| n.to_string()).collect();
    project.write("shared.txt", items.iter().map(|item| format!("<{item}>")).collect::<String>());
    let limited = ["-c", "ulimit -n 64; exec omni map --team agents.yaml -j 100 {} \"$@\"", "sh"];
    let output = project.program("sh").args(limited).args(&items).run().exits(0);
    assert_eq!(output.stdout.matches("[no matches]").count(), 100);
    assert_eq!(project.read("shared.txt"), items.iter().map(|item| format!("[{item}]")).collect::<String>());
    assert_eq!(project.read("log.txt").lines().count(), 100);
}

#[test]
fn a_prompt_for_an_edit_shows_its_diff() {
    let caller = Caller::with("governance_config: {policy: {ask: [{capability: workspace.files.write}]}}");
    caller.write("a.txt", "keep\nold\n");
    caller.prepare([edit("a.txt", "old", "new")]).run().exits(3);
    let shown = caller.omni(&["approvals"]).exits(0).stdout;
    ["edit a.txt", "-old", "+new"].iter().for_each(|part| assert_has(&shown, part));
    assert_eq!(caller.read("a.txt"), "keep\nold\n");
}
