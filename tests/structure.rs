//! The imports of `src/` point one way. Code under `#[cfg(test)]` does not count.

#![cfg(test)]

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::PathBuf;

use syn::buffer::{Cursor, TokenBuffer};
use syn::visit::{self, Visit};

enum MayImport {
    Only(&'static [&'static str]),
    /// These, `model` and `yaml`.
    Also(&'static [&'static str]),
    AllAbove,
}
use MayImport::{AllAbove, Also, Only};

const FOLDERS: &[(&str, MayImport)] = &[
    ("yaml", Only(&[])),
    ("model", Only(&["yaml"])),
    ("select", Also(&[])),
    ("rules", Also(&["select"])),
    ("source", Also(&["select", "rules"])),
    ("locate", Also(&["rules", "source"])),
    ("decide", Also(&["select", "rules", "source", "locate"])),
    ("judge", Also(&["rules", "source", "locate", "decide"])),
    ("runtime", Only(&[])),
    ("net", Also(&["runtime"])),
    ("credentials", Also(&["runtime", "net"])),
    ("argocd", Also(&["rules", "net", "credentials"])),
    ("registry", Also(&["runtime", "net", "credentials"])),
    ("git", Also(&["select", "runtime", "net", "credentials"])),
    ("charts", Also(&["select", "runtime", "net", "credentials", "registry"])),
    ("forge", Also(&["runtime", "net", "credentials", "git"])),
    (
        "deliver",
        Also(&["rules", "source", "decide", "judge", "runtime", "net", "credentials", "argocd", "git", "forge"]),
    ),
    ("render", Also(&["runtime", "net"])),
    ("observe", Also(&["select", "rules", "decide", "runtime", "net", "argocd"])),
    ("web", Also(&["select", "rules", "net", "observe"])),
    ("cycle", AllAbove),
    ("daemon", AllAbove),
    ("cli", AllAbove),
];

/// These do no I/O and do not read the clock.
const PURE: &[&str] = &["yaml", "model", "select", "rules", "source", "locate", "decide", "judge"];
const IMPURE: &[&str] =
    &["tokio", "reqwest", "std::fs", "std::env", "std::process", "std::net", "jiff::Timestamp::now", "Timestamp::now"];
/// Constants of the build, which do no I/O.
const PURE_PATHS: &[&str] = &["std::env::consts"];

/// It is in no folder, and may import all.
const MAIN: &str = "main.rs";

#[test]
fn the_imports_of_src_point_one_way() {
    let src = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("src");
    let faults = faults(&|file| std::fs::read_to_string(src.join(file)).ok());
    assert!(faults.is_empty(), "\n{}\n", faults.join("\n"));
}

/// Gives the text of a file by its path in `src/`.
type ReadFile<'a> = &'a dyn Fn(&str) -> Option<String>;

fn faults(read: ReadFile) -> Vec<String> {
    let modules = Modules::read(read);
    let mut faults = BTreeSet::new();
    let mut imports: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
    for (name, module) in &modules.0 {
        let file = module.file.as_str();
        if file == MAIN {
            continue;
        }
        if !FOLDERS.iter().any(|(known, _)| *known == folder(file)) {
            faults.insert(format!("{}/ has no line in the table of folders", folder(file)));
        }
        for mention in &module.mentions {
            for target in modules.targets(name, mention) {
                match target {
                    Target::Outside(path) => faults.extend(outside_fault(file, &path.join("::"))),
                    Target::Item(other) | Target::Module(other) => {
                        let other = modules.0[other].file.as_str();
                        faults.extend(folder_fault(file, other));
                        // To name a folder imports none of its files yet.
                        let names_a_folder = matches!(target, Target::Module(_)) && is_index(other);
                        if other != file && !names_a_folder && !mention.is_reexport {
                            imports.entry(file).or_default().insert(other);
                        }
                    }
                }
            }
        }
    }
    for circle in imports.keys().filter_map(|file| shortest_circle(&imports, file)) {
        faults.insert(format!("a circle of imports: {}", circle.join(" -> ")));
    }
    faults.into_iter().collect()
}

fn folder(file: &str) -> &str {
    file.split('/').next().unwrap().trim_end_matches(".rs")
}

fn is_index(file: &str) -> bool {
    file == MAIN || file.ends_with("/mod.rs")
}

fn folder_fault(file: &str, imported: &str) -> Option<String> {
    let (own, other) = (folder(file), folder(imported));
    let line = FOLDERS.iter().position(|(name, _)| *name == own)?;
    let is_named = match FOLDERS[line].1 {
        Only(names) => names.contains(&other),
        Also(names) => names.contains(&other) || matches!(other, "model" | "yaml"),
        AllAbove => FOLDERS[..line].iter().any(|(name, _)| *name == other),
    };
    (own != other && !is_named).then(|| format!("{file} imports {imported}, but {own}/ may not import {other}/"))
}

fn outside_fault(file: &str, path: &str) -> Option<String> {
    let is_under =
        |prefix: &str| path.strip_prefix(prefix).is_some_and(|rest| rest.is_empty() || rest.starts_with("::"));
    if is_under("clap") && folder(file) != "cli" {
        return Some(format!("{file} uses clap, which only cli/ may"));
    }
    if PURE_PATHS.iter().any(|prefix| is_under(prefix)) {
        return None;
    }
    let impure = IMPURE.iter().find(|prefix| is_under(prefix))?;
    PURE.contains(&folder(file)).then(|| format!("{file} uses {impure}, but {}/ is pure", folder(file)))
}

/// It starts and ends at its first file by name, so that it reads the same from each of its files.
fn shortest_circle<'a>(imports: &BTreeMap<&'a str, BTreeSet<&'a str>>, start: &'a str) -> Option<Vec<&'a str>> {
    let mut seen = BTreeSet::new();
    let mut chains = VecDeque::from([vec![start]]);
    while let Some(mut chain) = chains.pop_front() {
        for &next in imports.get(chain.last()?).into_iter().flatten() {
            if next == start {
                let first = (0..chain.len()).min_by_key(|&index| chain[index])?;
                chain.rotate_left(first);
                chain.push(chain[0]);
                return Some(chain);
            }
            if seen.insert(next) {
                chains.push_back([&chain[..], &[next]].concat());
            }
        }
    }
    None
}

// Which file a path means.

type Path = Vec<String>;

/// By their paths from the crate's root.
struct Modules(BTreeMap<Path, Module>);

#[derive(Default)]
struct Module {
    file: String,
    /// The names of its own items.
    defined: BTreeSet<String>,
    /// What `use` brings in, by the name that it has here.
    imported: BTreeMap<String, Path>,
    mentions: Vec<Mention>,
}

/// A path in a `use` or in code.
struct Mention {
    path: Path,
    /// It ends in `::*`.
    is_glob: bool,
    /// It is a `pub use` in a `mod.rs`.
    is_reexport: bool,
}

enum Target<'a> {
    Module(&'a Path),
    /// Something in this module.
    Item(&'a Path),
    /// In another crate, or a name that only this module knows.
    Outside(Path),
}

/// Ends the search where a `use` names itself, as in `use url::url`.
const MAX_DEPTH: usize = 16;

impl Modules {
    /// A glob counts as an import of all that it could bring in.
    fn targets<'a>(&'a self, from: &'a Path, mention: &Mention) -> Vec<Target<'a>> {
        let target = self.resolve(from, &mention.path, 0);
        let mut targets = Vec::new();
        if let (Target::Module(name), true) = (&target, mention.is_glob) {
            let module = &self.0[*name];
            for item in module.defined.iter().chain(module.imported.keys()) {
                targets.push(self.look_up(name, std::slice::from_ref(item), 0));
            }
        }
        targets.push(target);
        targets
    }

    fn name(&self, path: &[String]) -> Option<&Path> {
        self.0.get_key_value(path).map(|(name, _)| name)
    }

    fn child(&self, parent: &[String], name: &str) -> Option<&Path> {
        self.name(&[parent, &[name.to_owned()]].concat())
    }

    /// `path` as the code of `from` writes it.
    fn resolve<'a>(&'a self, from: &'a Path, path: &[String], depth: usize) -> Target<'a> {
        let Some((first, rest)) = path.split_first() else { return Target::Module(from) };
        if first == "crate" {
            return self.look_up(self.name(&[]).unwrap(), rest, depth);
        }
        if first == "self" || first == "super" || self.child(from, first).is_some() {
            return self.look_up(from, path, depth);
        }
        match self.0[from].imported.get(first) {
            Some(full) if depth < MAX_DEPTH => self.resolve(from, &[full, rest].concat(), depth + 1),
            _ => Target::Outside(path.to_vec()),
        }
    }

    /// `path` inside the module `within`. What a `mod.rs` imports is followed to the file that defines it.
    fn look_up<'a>(&'a self, within: &'a Path, path: &[String], depth: usize) -> Target<'a> {
        let Some((first, rest)) = path.split_first() else { return Target::Module(within) };
        match first.as_str() {
            "self" => return self.look_up(within, rest, depth),
            "super" => return self.look_up(self.name(&within[..within.len() - 1]).unwrap(), rest, depth),
            _ => {}
        }
        let module = &self.0[within];
        if let Some(child) = self.child(within, first) {
            // A function may have the name of its file. The child is then the file that defines it all the same.
            return self.look_up(child, rest, depth);
        }
        if !is_index(&module.file) || module.defined.contains(first) || depth >= MAX_DEPTH {
            return Target::Item(within);
        }
        if let Some(full) = module.imported.get(first) {
            return self.resolve(within, &[full, rest].concat(), depth + 1);
        }
        for glob in module.mentions.iter().filter(|mention| mention.is_glob) {
            if let Target::Module(other) = self.resolve(within, &glob.path, depth + 1)
                && (self.0[other].defined.contains(first) || self.0[other].imported.contains_key(first))
            {
                return self.look_up(other, path, depth + 1);
            }
        }
        Target::Item(within)
    }
}

// Reading the files.

impl Modules {
    /// Follows the `mod` lines from `main.rs`.
    fn read(read: ReadFile) -> Self {
        let mut modules = Self(BTreeMap::new());
        modules.add_file(&[], &[MAIN.to_owned()], read);
        modules
    }

    fn add_file(&mut self, name: &[String], candidates: &[String], read: ReadFile) {
        let found = candidates.iter().find_map(|file| Some((file, read(file)?)));
        let (file, text) = found.unwrap_or_else(|| panic!("none of {candidates:?} can be read"));
        let parsed = syn::parse_file(&text).unwrap_or_else(|error| panic!("{file}: {error}"));
        let items = if is_for_tests(&parsed.attrs) { &[] } else { &parsed.items[..] };
        self.add(name, file, items, read);
    }

    fn add(&mut self, name: &[String], file: &str, items: &[syn::Item], read: ReadFile) {
        let mut module = Module { file: file.to_owned(), ..Module::default() };
        for item in items {
            let syn::Item::Mod(child) = item else {
                module.defined.extend(item_name(item).map(ToString::to_string));
                module.visit_item(item);
                continue;
            };
            if is_for_tests(&child.attrs) {
                continue;
            }
            let name = [name, &[child.ident.to_string()]].concat();
            if let Some((_, items)) = &child.content {
                self.add(&name, file, items, read);
            } else {
                self.add_file(&name, &[".rs", "/mod.rs"].map(|end| name.join("/") + end), read);
            }
        }
        self.0.insert(name.to_vec(), module);
    }
}

fn item_name(item: &syn::Item) -> Option<&syn::Ident> {
    match item {
        syn::Item::Const(item) => Some(&item.ident),
        syn::Item::Enum(item) => Some(&item.ident),
        syn::Item::Fn(item) => Some(&item.sig.ident),
        syn::Item::Static(item) => Some(&item.ident),
        syn::Item::Struct(item) => Some(&item.ident),
        syn::Item::Trait(item) => Some(&item.ident),
        syn::Item::Type(item) => Some(&item.ident),
        _ => None,
    }
}

/// `#[cfg(test)]` or `#[cfg(all(test, …))]`.
fn is_for_tests(attributes: &[syn::Attribute]) -> bool {
    let conditions = attributes.iter().filter(|attribute| attribute.path().is_ident("cfg"));
    conditions.filter_map(|attribute| attribute.meta.require_list().ok()).any(|list| {
        let condition = list.tokens.to_string().replace(' ', "");
        condition == "test" || condition.starts_with("all(test,")
    })
}

impl Module {
    fn add_use(&mut self, mut path: Path, tree: &syn::UseTree, is_reexport: bool) {
        let (last, rename) = match tree {
            syn::UseTree::Path(inner) => {
                path.push(inner.ident.to_string());
                return self.add_use(path, &inner.tree, is_reexport);
            }
            syn::UseTree::Group(group) => {
                return group.items.iter().for_each(|tree| self.add_use(path.clone(), tree, is_reexport));
            }
            syn::UseTree::Glob(_) => return self.mentions.push(Mention { path, is_glob: true, is_reexport }),
            syn::UseTree::Name(name) => (&name.ident, None),
            syn::UseTree::Rename(rename) => (&rename.ident, Some(rename.rename.to_string())),
        };
        if last != "self" {
            path.push(last.to_string());
        }
        self.imported.insert(rename.unwrap_or_else(|| path.last().unwrap().clone()), path.clone());
        self.mentions.push(Mention { path, is_glob: false, is_reexport });
    }

    /// A single name is local or has its `use`, but that of a `mod.rs` may be a `pub use`, which does not count.
    fn add_path(&mut self, path: Path) {
        let is_imported = path.first().is_some_and(|name| self.imported.contains_key(name));
        if path.len() > 1 || (is_imported && is_index(&self.file)) {
            self.mentions.push(Mention { path, is_glob: false, is_reexport: false });
        }
    }

    /// The arguments of macros and attributes are not parsed, so paths are looked for among their tokens.
    fn add_tokens(&mut self, mut cursor: Cursor) {
        while let Some((_, after_token)) = cursor.token_tree() {
            if let Some((inside, ..)) = cursor.any_group() {
                self.add_tokens(inside);
            }
            let (path, after_path) = leading_path(cursor);
            cursor = if path.is_empty() { after_token } else { after_path };
            self.add_path(path);
        }
    }
}

fn leading_path(mut cursor: Cursor) -> (Path, Cursor) {
    fn after_colon(cursor: Cursor) -> Option<Cursor> {
        cursor.punct().filter(|(mark, _)| mark.as_char() == ':').map(|(_, rest)| rest)
    }
    let mut path = Path::new();
    while let Some((name, rest)) = cursor.ident() {
        path.push(name.to_string());
        match after_colon(rest).and_then(after_colon) {
            Some(next) => cursor = next,
            None => return (path, rest),
        }
    }
    (path, cursor)
}

macro_rules! unless_for_tests {
    ($($method:ident $node:ident,)*) => {$(
        fn $method(&mut self, node: &syn::$node) {
            if !is_for_tests(&node.attrs) {
                visit::$method(self, node);
            }
        }
    )*};
}

impl Visit<'_> for Module {
    unless_for_tests! {
        visit_item_const ItemConst, visit_item_enum ItemEnum, visit_item_fn ItemFn, visit_item_impl ItemImpl,
        visit_item_macro ItemMacro, visit_item_mod ItemMod, visit_item_static ItemStatic, visit_item_struct ItemStruct,
        visit_item_trait ItemTrait, visit_item_type ItemType, visit_impl_item_const ImplItemConst,
        visit_impl_item_fn ImplItemFn, visit_trait_item_fn TraitItemFn, visit_field Field, visit_field_value FieldValue,
        visit_variant Variant, visit_arm Arm, visit_local Local, visit_stmt_macro StmtMacro, visit_expr_block ExprBlock,
        visit_expr_call ExprCall, visit_expr_method_call ExprMethodCall,
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        if !is_for_tests(&item.attrs) {
            let is_reexport = is_index(&self.file) && !matches!(item.vis, syn::Visibility::Inherited);
            self.add_use(Path::new(), &item.tree, is_reexport);
        }
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.add_path(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.visit_path(&call.path);
        self.add_tokens(TokenBuffer::new2(call.tokens.clone()).begin());
    }

    fn visit_meta_list(&mut self, list: &syn::MetaList) {
        if !(list.path.is_ident("cfg_attr") && list.tokens.to_string().replace(' ', "").starts_with("test,")) {
            self.visit_path(&list.path);
            self.add_tokens(TokenBuffer::new2(list.tokens.clone()).begin());
        }
    }

    /// The path in `pub(in …)` imports nothing.
    fn visit_visibility(&mut self, _: &syn::Visibility) {}
}

// The checks themselves, on made-up trees.

/// Each `mod.rs` at the top gets its line in `main.rs`.
fn faults_of(files: &[(&str, &str)]) -> Vec<String> {
    let folders = files.iter().filter_map(|(file, _)| file.strip_suffix("/mod.rs")).filter(|name| !name.contains('/'));
    let main = folders.map(|name| format!("mod {name};")).collect::<Vec<_>>().concat();
    let files: BTreeMap<_, _> = files.iter().copied().chain([(MAIN, main.as_str())]).collect();
    faults(&|file| files.get(file).map(|text| (*text).to_owned()))
}

#[test]
fn a_folder_imports_only_what_its_line_names() {
    let importing = |file, code| faults_of(&[(file, code), ("net/mod.rs", "pub struct Http; pub fn get() {}")]);
    for code in [
        "use crate::net::Http;",
        "use crate::{net::{self as web}};",
        "pub use crate::net::*;",
        "fn f(_: Vec<super::net::Http>) {}",
        "fn f() { use crate::net; }",
        "fn f() { println!(\"{:?}\", (1, crate::net::get())); }",
        "mod inner { use super::super::net::Http; }",
        "#[cfg(not(test))] use crate::net::Http;",
    ] {
        let wanted = "rules/mod.rs imports net/mod.rs, but rules/ may not import net/";
        assert_eq!(importing("rules/mod.rs", code), [wanted], "{code}");
        assert_eq!([importing("git/mod.rs", code), importing("cycle/mod.rs", code)].concat(), [""; 0], "{code}");
    }
    assert_eq!(faults_of(&[("yaml/mod.rs", "use crate::model::X;"), ("model/mod.rs", "")]).len(), 1);
    assert_eq!(faults_of(&[("cycle/mod.rs", "use crate::cli::X;"), ("cli/mod.rs", "")]).len(), 1);
}

#[test]
fn a_folder_needs_a_line() {
    assert_eq!(faults_of(&[("util/mod.rs", "")]), ["util/ has no line in the table of folders"]);
}

#[test]
fn tests_comments_and_strings_do_not_count() {
    let code = "#[cfg(test)] mod tests; #[cfg(test)] use tokio::fs;
        /// crate::net::Http
        #[cfg_attr(test, derive(clap::Args))] struct S;
        impl S { #[cfg(test)] fn f() { std::fs::read(); } fn g() { println!(\"std::env::args\"); } }";
    assert_eq!(faults_of(&[("rules/mod.rs", code), ("net/mod.rs", "")]), [""; 0]);
}

#[test]
fn a_circle_is_found_through_reexports() {
    let with_c = |c| {
        faults_of(&[
            ("git/mod.rs", "mod a; mod b; mod c; pub use a::A; pub use b::*; pub(crate) use c::C as Third;"),
            ("git/a.rs", "use super::B; pub struct A;"),
            ("git/b.rs", "use crate::git; pub struct B(git::Third);"),
            ("git/c.rs", c),
        ])
    };
    assert_eq!(with_c("pub(in crate::git) struct C;"), [""; 0]);
    for c in ["use super::A;", "pub struct C(crate::git::a::A);"] {
        assert_eq!(with_c(c), ["a circle of imports: git/a.rs -> git/b.rs -> git/c.rs -> git/a.rs"], "{c}");
    }
}

#[test]
fn code_in_a_mod_rs_can_be_part_of_a_circle() {
    let with_index = |index| faults_of(&[("git/mod.rs", index), ("git/a.rs", "use super::Shared; pub struct A;")]);
    assert_eq!(with_index("mod a; pub use a::A; pub struct Shared;"), [""; 0]);
    for index in
        ["mod a; use a::A; struct Shared(A);", "mod a; struct Shared(a::A);", "mod a; pub use a::A; struct Shared(A);"]
    {
        assert_eq!(with_index(index), ["a circle of imports: git/a.rs -> git/mod.rs -> git/a.rs"], "{index}");
    }
}

#[test]
fn a_pure_folder_does_no_io_and_reads_no_clock() {
    for (code, used) in [
        ("async fn f() { tokio::join!(); }", "tokio"),
        ("use reqwest::Url;", "reqwest"),
        ("use std::{fmt, fs};", "std::fs"),
        ("fn f() { ::std::env::var(); }", "std::env"),
        ("use std::process::Command;", "std::process"),
        ("fn f(_: std::net::TcpStream) {}", "std::net"),
        ("use jiff::Timestamp as Time; fn f() { None.unwrap_or_else(Time::now); }", "jiff::Timestamp::now"),
    ] {
        assert_eq!(faults_of(&[("judge/mod.rs", code)]), [format!("judge/mod.rs uses {used}, but judge/ is pure")]);
        assert_eq!(faults_of(&[("net/mod.rs", code)]), [""; 0]);
    }
}

#[test]
fn only_cli_uses_clap() {
    let code = "#[derive(Clone, clap::ValueEnum)] enum Mode {}";
    assert_eq!(faults_of(&[("daemon/mod.rs", code)]), ["daemon/mod.rs uses clap, which only cli/ may"]);
    assert_eq!(faults_of(&[("cli/mod.rs", code)]), [""; 0]);
}
