//! Imports point downward, and form no ring between files or between folders.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use syn::visit::Visit;
use syn::{Item, ItemUse, UseTree, Visibility};

/// The children of a module, from the top row down. Those in one row may use each other, though not in a ring.
const LAYERS: [(&str, &[&str]); 2] = [
    (
        "crate",
        &[
            "cli ui serve",
            "runtime",
            "view",
            "journal state",
            "model tools sandbox git",
            "workspace changes",
            "config policy fs process",
            "types",
        ],
    ),
    ("crate::runtime", &["service", "jobs", "task", "agent", "tools", "gate", "execution", "workdir", "family"]),
];

/// A path from the crate's root, such as `crate`, `runtime`, `gate`.
type ModulePath = Vec<String>;
type Graph = BTreeMap<ModulePath, BTreeSet<ModulePath>>;

/// What one file says, without its tests.
#[derive(Default)]
struct Module {
    defined: BTreeSet<String>,
    /// What each imported name stands for.
    imported: BTreeMap<String, Vec<String>>,
    globs: Vec<Vec<String>>,
    /// Every path that it uses. Passing a name on with `pub use` is not a use of it.
    used: Vec<Vec<String>>,
}

impl Module {
    fn add_use(&mut self, mut path: Vec<String>, tree: &UseTree, is_private: bool) {
        let (target, name) = match tree {
            UseTree::Path(step) => {
                return self.add_use([path, vec![step.ident.to_string()]].concat(), &step.tree, is_private);
            }
            UseTree::Group(group) => {
                return group.items.iter().for_each(|it| self.add_use(path.clone(), it, is_private));
            }
            UseTree::Glob(_) => return self.globs.push(path),
            UseTree::Name(name) => (&name.ident, None),
            UseTree::Rename(rename) => (&rename.ident, Some(rename.rename.to_string())),
        };
        path.extend((target != "self").then(|| target.to_string()));
        self.used.extend(is_private.then(|| path.clone()));
        self.imported.insert(name.unwrap_or_else(|| path[path.len() - 1].clone()), path);
    }
}

impl Visit<'_> for Module {
    fn visit_item_use(&mut self, item: &ItemUse) {
        self.add_use(Vec::new(), &item.tree, matches!(item.vis, Visibility::Inherited));
    }

    fn visit_item(&mut self, item: &Item) {
        let name = match item {
            Item::Mod(module) if module.ident == "tests" => return,
            Item::Struct(it) => Some(&it.ident),
            Item::Enum(it) => Some(&it.ident),
            Item::Fn(it) => Some(&it.sig.ident),
            Item::Const(it) => Some(&it.ident),
            Item::Trait(it) => Some(&it.ident),
            Item::Type(it) => Some(&it.ident),
            _ => None,
        };
        self.defined.extend(name.map(ToString::to_string));
        syn::visit::visit_item(self, item);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        // A lone name in lower case may be a variable, and `pub(super)` is no import.
        let names = Vec::from_iter(path.segments.iter().map(|segment| segment.ident.to_string()));
        self.used.extend((names.len() > 1 || names[0].starts_with(char::is_uppercase)).then_some(names));
        syn::visit::visit_path(self, path);
    }
}

struct Crate(BTreeMap<ModulePath, Module>);

impl Crate {
    /// Each source comes with its path below `src/`.
    fn parse(sources: impl IntoIterator<Item = (String, String)>) -> Self {
        let modules = sources.into_iter().map(|(file, text)| {
            let names = file.trim_end_matches(".rs").split('/').filter(|name| !["mod", "lib"].contains(name));
            let mut module = Module::default();
            module.visit_file(&syn::parse_file(&text).unwrap());
            (["crate"].into_iter().chain(names).map(String::from).collect(), module)
        });
        Self(modules.collect())
    }

    /// The file that defines what `path` names in `module`. `None` for another crate's items, and for modules.
    fn definition(&self, module: &[String], path: &[String]) -> Option<ModulePath> {
        let (first, rest) = path.split_first()?;
        let child = [module, std::slice::from_ref(first)].concat();
        let here = self.0.get(module)?;
        match first.as_str() {
            "crate" => self.definition(&module[..1], rest),
            "self" => self.definition(module, rest),
            "super" => self.definition(&module[..module.len() - 1], rest),
            _ if !rest.is_empty() && self.0.contains_key(&child) => self.definition(&child, rest),
            _ if rest.is_empty() && here.defined.contains(first) => Some(module.to_vec()),
            _ => match here.imported.get(first) {
                Some(target) if target[0] != *first || self.0.contains_key(&child) => {
                    self.definition(module, &[target, rest].concat())
                }
                Some(_) => None,
                None if self.0.contains_key(&child) => None,
                None => {
                    let in_globs = here.globs.iter().filter(|glob| glob[0] == "self" && !here.defined.contains(first));
                    let mut found = in_globs.filter_map(|glob| self.definition(module, &[glob, path].concat()));
                    found.find(|at| self.0[at].defined.contains(first)).or_else(|| Some(module.to_vec()))
                }
            },
        }
    }

    fn faults(&self) -> Vec<String> {
        let mut files = Graph::new();
        let mut siblings = Graph::new();
        let mut faults = BTreeSet::new();
        for (from, module) in &self.0 {
            for to in module.used.iter().filter_map(|path| self.definition(from, path)).filter(|to| to != from) {
                let shared = from.iter().zip(&to).take_while(|(a, b)| a == b).count();
                if shared < from.len().min(to.len()) {
                    siblings.entry(from[..=shared].to_vec()).or_default().insert(to[..=shared].to_vec());
                    if row_of(&from[..=shared]) > row_of(&to[..=shared]) {
                        faults.insert(format!("{} imports upward from {}", from.join("::"), to.join("::")));
                    }
                }
                files.entry(from.clone()).or_default().insert(to);
            }
        }
        faults.extend([files, siblings].iter().flat_map(rings));
        faults.into_iter().collect()
    }
}

/// `None` if the module's parent has no layers.
fn row_of(module: &[String]) -> Option<usize> {
    let (name, parent) = module.split_last()?;
    let (_, rows) = LAYERS.iter().find(|(layered, _)| *layered == parent.join("::"))?;
    let row = rows.iter().position(|row| row.split(' ').any(|listed| listed == name));
    Some(row.unwrap_or_else(|| panic!("give {} a row in LAYERS", module.join("::"))))
}

fn rings(graph: &Graph) -> Vec<String> {
    fn walk<'a>(
        graph: &'a Graph,
        at: &'a ModulePath,
        trail: &mut Vec<String>,
        seen: &mut BTreeSet<&'a ModulePath>,
    ) -> Vec<String> {
        let name = at.join("::");
        if let Some(start) = trail.iter().position(|earlier| *earlier == name) {
            return vec![format!("a ring: {} -> {name}", trail[start..].join(" -> "))];
        }
        if !seen.insert(at) {
            return Vec::new();
        }
        trail.push(name);
        let found = graph.get(at).into_iter().flatten().flat_map(|next| walk(graph, next, trail, seen)).collect();
        trail.pop();
        found
    }
    let mut seen = BTreeSet::new();
    graph.keys().flat_map(|start| walk(graph, start, &mut Vec::new(), &mut seen)).collect()
}

#[test]
fn imports_point_downward_and_form_no_ring() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let files = ignore::Walk::new(&root).map(|entry| entry.unwrap().into_path());
    let files = files.filter(|file| file.extension().is_some_and(|it| it == "rs"));
    let sources = files.filter(|file| !file.ends_with("main.rs") && !file.ends_with("tests.rs")).map(|file| {
        (file.strip_prefix(&root).unwrap().to_str().unwrap().to_owned(), std::fs::read_to_string(&file).unwrap())
    });
    let parsed = Crate::parse(sources);
    assert!(parsed.0.len() > 200);
    assert_eq!(parsed.faults(), [""; 0]);
}

#[test]
fn the_check_sees_through_re_exports_and_paths_in_code() {
    let faults = |extra: &[(&str, &str)]| {
        let sound = [
            ("lib.rs", ""),
            ("view/mod.rs", "pub use self::a::A;"),
            ("view/a.rs", "use crate::types::Id; pub struct A(Id);"),
            ("view/b.rs", "use super::A; pub fn b(_: A) {}"),
            ("types/mod.rs", "pub struct Id;"),
        ];
        Crate::parse(sound.iter().chain(extra).map(|(file, text)| (file.to_string(), text.to_string()))).faults()
    };
    assert_eq!(faults(&[]), [""; 0]);
    assert_eq!(
        faults(&[("view/a.rs", "use super::b; pub struct A; fn f() { b::b(A) }")]),
        ["a ring: crate::view::a -> crate::view::b -> crate::view::a"]
    );
    assert_eq!(
        faults(&[("state.rs", "fn f(_: crate::view::A) {}")]),
        ["crate::state imports upward from crate::view::a"]
    );
}
