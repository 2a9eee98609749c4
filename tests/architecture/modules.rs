//! The modules of a source tree, and which of them each one names.

use std::collections::{BTreeMap, BTreeSet};

use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::visit::Visit;
use syn::{Item, ItemUse, UseTree};

/// From the crate's root, such as `["analysis", "engine"]`.
pub(crate) type ModulePath = Vec<String>;

#[derive(Default)]
pub(crate) struct Module {
    /// Every path in its code, as written. Tests are left out.
    pub paths: BTreeSet<Vec<String>>,
    /// What each imported name stands for, as written.
    imports: BTreeMap<String, Vec<String>>,
}

pub(crate) struct Modules(pub BTreeMap<ModulePath, Module>);

impl Modules {
    /// `files` holds each file's path below `src/`, and its text.
    pub(crate) fn new<'f>(files: impl IntoIterator<Item = (&'f str, &'f str)>) -> Self {
        let mut modules = BTreeMap::new();
        for (file, text) in files {
            let parts = file.trim_end_matches(".rs").split('/');
            let path: ModulePath =
                parts.filter(|part| !["mod", "lib"].contains(part)).map(str::to_owned).collect();
            if path != ["main"] && !path.iter().any(|part| part == "tests") {
                modules.insert(path, Module::parse(text));
            }
        }
        Self(modules)
    }

    /// Each module, with each other one that defines something that it names.
    pub(crate) fn dependencies(&self) -> BTreeSet<(&ModulePath, ModulePath)> {
        let mut found = BTreeSet::new();
        for (from, module) in &self.0 {
            let defining = module.paths.iter().filter_map(|path| self.defining(from, path));
            found.extend(defining.filter(|to| to != from).map(|to| (from, to)));
        }
        found
    }

    /// Follows re-exports, so that `mod.rs` hides no cycle. `None` for another crate's path.
    fn defining(&self, from: &ModulePath, path: &[String]) -> Option<ModulePath> {
        let mut at = from.clone();
        for (index, name) in path.iter().enumerate() {
            let child = [&at[..], std::slice::from_ref(name)].concat();
            let is_leaf = index + 1 == path.len();
            let import = self.0[&at].imports.get(name).filter(|it| it[0] != *name);
            match (name.as_str(), import) {
                ("crate", _) => at.clear(),
                ("super", _) => drop(at.pop()),
                ("self", _) => {}
                (_, Some(import)) if is_leaf || !self.0.contains_key(&child) => {
                    return self.defining(&at, &[import, &path[index + 1..]].concat());
                }
                _ if self.0.contains_key(&child) => at = child,
                _ if index == 0 => return None,
                _ => break,
            }
        }
        Some(at)
    }
}

impl Module {
    fn parse(text: &str) -> Self {
        let mut module = Self::default();
        let is_test = |item: &Item| item.to_token_stream().to_string().contains("cfg (test)] mod");
        for item in syn::parse_file(text).unwrap().items.iter().filter(|item| !is_test(item)) {
            module.visit_item(item);
        }
        module
    }

    fn add_import(&mut self, prefix: &[String], tree: &UseTree) {
        let with = |name: &syn::Ident| [prefix, &[name.to_string()]].concat();
        let (path, alias) = match tree {
            UseTree::Path(path) => return self.add_import(&with(&path.ident), &path.tree),
            UseTree::Group(group) => {
                return group.items.iter().for_each(|tree| self.add_import(prefix, tree));
            }
            UseTree::Glob(_) => (prefix.to_vec(), Some("*".to_owned())),
            UseTree::Name(name) if name.ident == "self" => (prefix.to_vec(), None),
            UseTree::Name(name) => (with(&name.ident), None),
            UseTree::Rename(name) => (with(&name.ident), Some(name.rename.to_string())),
        };
        self.imports.insert(alias.unwrap_or_else(|| path[path.len() - 1].clone()), path.clone());
        self.paths.insert(path);
    }

    /// A macro's arguments have no syntax tree.
    fn add_paths_among(&mut self, tokens: TokenStream) {
        let (mut path, mut colons) = (Vec::new(), 0);
        for token in tokens {
            match token {
                TokenTree::Punct(punct) if punct.as_char() == ':' => colons += 1,
                TokenTree::Ident(name) if std::mem::take(&mut colons) == 2 => {
                    path.push(name.to_string());
                    self.paths.insert(path.clone());
                }
                TokenTree::Ident(name) => path = vec![name.to_string()],
                TokenTree::Group(group) => self.add_paths_among(group.stream()),
                _ => (path, colons) = (Vec::new(), 0),
            }
        }
    }
}

impl Visit<'_> for Module {
    fn visit_item_use(&mut self, item: &ItemUse) {
        self.add_import(&[], &item.tree);
    }

    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    fn visit_path(&mut self, path: &syn::Path) {
        if path.segments.len() > 1 {
            self.paths.insert(path.segments.iter().map(|it| it.ident.to_string()).collect());
        }
        syn::visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.paths.insert(call.path.segments.iter().map(|it| format!("{}!", it.ident)).collect());
        self.add_paths_among(call.tokens.clone());
    }
}
